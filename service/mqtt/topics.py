"""Which topics carry records, and on which topic each message is answered."""

import re

from sigfleet.common.errors import SigfleetError

# What MQTT forbids in a topic or lets a broker refuse: wildcards, controls and non-characters.
_NON_CHARACTERS = "".join(chr(plane << 16 | end) for plane in range(17) for end in (0xFFFE, 0xFFFF))
_UNSAFE = re.compile(f"[+#\0-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_NON_CHARACTERS}]")
_MAX_BYTES = 65535
# Mosquitto hangs up on a deeper topic.
_MAX_LEVELS = 200
_SHARED = re.compile(r"^\$share/[^/]+/")


class Topics:
    """Maps a topic IN/REST to its answer's, OUT/REST. In a filter, REST starts at the wildcard."""

    def __init__(self, in_topic: str, out_topic: str) -> None:
        has_wildcard = "+" in in_topic or "#" in in_topic
        self.filter = in_topic if has_wildcard else f"{in_topic.removesuffix('/')}/#"
        self.out_topic = out_topic.removesuffix("/#").removesuffix("/")
        levels = _SHARED.sub("", self.filter).split("/")
        plain = ["x" if level == "+" else level for level in self.filter.split("/")]
        if not in_topic or not _is_safe("/".join(plain).removesuffix("#") + "x"):
            raise SigfleetError(f"--mqtt-in {in_topic!r} is neither a topic nor a topic filter")
        if "#" in levels[-1] and levels[-1] != "#":
            raise SigfleetError(f"--mqtt-in {in_topic!r} must have # as a level of its own")
        if not _is_safe(self.out_topic) or self.out_topic.startswith("$"):
            raise SigfleetError(f"--mqtt-out {out_topic!r} is not a topic that can be published to")
        if _could_match_below(levels, self.out_topic.split("/")):
            raise SigfleetError(
                f"verdicts on {self.out_topic} would come back as records on {self.filter}: "
                "choose --mqtt-in and --mqtt-out apart"
            )
        self._fixed = levels[: next(n for n, level in enumerate(levels) if level in ("+", "#"))]

    def answering(self, topic: str) -> str | None:
        """The answer's topic. None for our own verdicts, which an old subscription may deliver."""
        if f"{topic}/".startswith(f"{self.out_topic}/"):
            return None
        levels = topic.split("/")
        is_ours = levels[: len(self._fixed)] == self._fixed
        answer = "/".join([self.out_topic, *levels[len(self._fixed) if is_ours else 0 :]])
        return answer if _is_safe(answer) else self.out_topic


def _is_safe(topic: str) -> bool:
    is_short = topic.count("/") < _MAX_LEVELS and len(topic.encode(errors="replace")) <= _MAX_BYTES
    return bool(topic) and is_short and not _UNSAFE.search(topic)


def _could_match_below(filter_levels: list[str], prefix_levels: list[str]) -> bool:
    for wanted, level in zip(filter_levels, prefix_levels, strict=False):
        if wanted == "#":
            return True
        if wanted not in ("+", level):
            return False
    return len(filter_levels) >= len(prefix_levels)
