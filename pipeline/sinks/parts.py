"""`-o DIR/`: verdicts in numbered part files, and a manifest that says that they are complete."""

import itertools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sigfleet.common.batches import Bytes
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.output import Output, StagedOutput, sync_folder
from sigfleet.common.parts import RUN_FILE, TEMPORARY_PREFIX, Part, write_atomically
from sigfleet.common.rendering import OUTPUT_FORMATS

FORMAT_VERSION = 1

_VERSION_FIELD = "sigfleet_manifest"
_MANIFEST = "manifest.json"
_PART_NAME = re.compile(rf"part-\d{{6,7}}\.({'|'.join(OUTPUT_FORMATS)})")
# The command appends batches of JSON Lines to one part until it has this size.
_PART_BYTES = 64 << 20


class PartsOutput(StagedOutput):
    """A folder whose parts, in order, are the verdicts. It is untouched until the first write."""

    def __init__(self, path: str, format: str = "jsonl", *, is_durable: bool) -> None:
        super().__init__(path)
        self._folder = Path(os.path.realpath(path))
        self.final_path = self.partial_path = path
        self.journal_path = os.path.join(path, ".sigfleet-resume")
        self._format, self._is_durable = format, is_durable
        # What the manifest says beside the list of parts.
        self.summary: dict[str, object] = {}
        self._token: str | None = None
        self._sizes: dict[str, int] = {}
        self._open_part: tuple[str, Output] | None = None

    def prepare(self, other_paths: Iterable[str]) -> None:
        """Make the folder, and refuse one whose files this run would have to remove or mix with.

        `other_paths` are all else that the run reads or writes.
        """
        with explained(self._action):
            for path in map(Path, map(os.path.realpath, other_paths)):
                if path == self._folder:
                    raise OSError("the folder is also an input")
                if path.parent == self._folder and _is_own_name(path.name):
                    raise OSError(f"its {path.name} is also read or written")
            self._folder.mkdir(parents=True, exist_ok=True)
            listed = self._listed_in_manifest()
            # An unfinished run has no manifest, but its hidden files show whose the parts are.
            if not (os.path.exists(self.journal_path) or (self._folder / RUN_FILE).exists()):
                for name in sorted(set(self._part_names()) - listed):
                    raise OSError(f"{name} is in the way, and no manifest of sigfleet's lists it")

    def is_finished(self) -> bool:
        return (self._folder / _MANIFEST).exists()

    def is_unfinished(self) -> bool:
        return self._token is not None and not self.is_finished()

    @contextmanager
    def reading_kept(self) -> Iterator[Callable[[int], bytes]]:
        paths, offset = iter(self._numbered_parts()), 0
        path = next(paths, None)

        def read(size: int) -> bytes:
            nonlocal path, offset
            pieces = []
            while size and path:
                with explained(f"read {path}"), path.open("rb") as file:
                    file.seek(offset)
                    pieces.append(file.read(size))
                size, offset = size - len(pieces[-1]), offset + len(pieces[-1])
                if size:
                    path, offset = next(paths, None), 0
            return b"".join(pieces)

        yield read

    def next_part(self) -> Part:
        """For a worker to write. Each must then come to `add`."""
        token = self._begin()
        self._close_part()
        return Part(str(self._folder), self._next_name(), token, self._is_durable)

    def add(self, part: Part, size: int, data: Bytes | None) -> None:
        """With `data`, the worker could not write the part."""
        if data is not None:
            with explained(f"write {os.path.join(self.final_path, part.name)}"):
                part.write(data)
        self._sizes[part.name] = size

    def write(self, *parts: Bytes) -> None:
        self._begin()
        if self._open_part is None or self._sizes[self._open_part[0]] >= _PART_BYTES:
            self._close_part()
            name = self._next_name()
            self._open_part = name, Output(os.path.join(self.final_path, name))
        name, output = self._open_part
        output.write(*parts)
        self._sizes[name] += sum(map(len, parts))

    def sync(self) -> None:
        if self._open_part:
            self._open_part[1].sync()
        with explained(self._action):
            sync_folder(self._folder)

    def finish(self) -> None:
        self._begin()
        if not self._sizes:
            self.write(b"")
        self._close_part()
        with explained(self._action):
            self._remove(lambda name: name == RUN_FILE or name.startswith(TEMPORARY_PREFIX))
            for name, size in self._sizes.items():
                if (self._folder / name).stat().st_size != size:
                    raise OSError(f"{name} is not as it was written")
            parts = [{"name": name, "bytes": size} for name, size in self._sizes.items()]
            manifest = {_VERSION_FIELD: FORMAT_VERSION, **self.summary, "parts": parts}
            text = json.dumps(manifest, indent=2) + "\n"
            write_atomically(self._folder / _MANIFEST, text.encode(), is_durable=self._is_durable)

    def close(self) -> None:
        if self._open_part:
            self._open_part[1].close()

    def _begin(self) -> str:
        """Remove an earlier run's files, but for the first `kept_bytes`. Gives this run's token."""
        if self._token is None:
            with explained(self._action):
                self._token = os.urandom(16).hex()
                write_atomically(self._folder / RUN_FILE, self._token.encode())
                (self._folder / _MANIFEST).unlink(missing_ok=True)
                rest = self.kept_bytes
                for path in self._numbered_parts():
                    if not rest:
                        break
                    size = self._sizes[path.name] = min(rest, path.stat().st_size)
                    os.truncate(path, size)
                    rest -= size
                self._remove(lambda name: _is_own_name(name) and name not in self._sizes)
        return self._token

    def _next_name(self) -> str:
        name = self._name_of_part(len(self._sizes))
        self._sizes[name] = 0
        return name

    def _name_of_part(self, number: int) -> str:
        return f"part-{number:06}.{self._format}"

    def _close_part(self) -> None:
        if self._open_part:
            with closing(self._open_part[1]) as output:
                if self._is_durable:
                    output.sync()
            self._open_part = None

    def _numbered_parts(self) -> Iterator[Path]:
        paths = (self._folder / self._name_of_part(number) for number in itertools.count())
        return itertools.takewhile(Path.exists, paths)

    def _part_names(self) -> Iterator[str]:
        return filter(_PART_NAME.fullmatch, os.listdir(self._folder))

    def _remove(self, is_unwanted: Callable[[str], bool]) -> None:
        for name in filter(is_unwanted, os.listdir(self._folder)):
            (self._folder / name).unlink(missing_ok=True)

    def _listed_in_manifest(self) -> set[str]:
        if not self.is_finished():
            return set()
        try:
            manifest = json.loads((self._folder / _MANIFEST).read_bytes())
            version, names = manifest[_VERSION_FIELD], {each["name"] for each in manifest["parts"]}
        except (ValueError, TypeError, KeyError):
            raise OSError(f"{_MANIFEST} is in the way, and is not sigfleet's") from None
        if version != FORMAT_VERSION:
            raise SigfleetError(
                f"cannot {self._action}: its manifest has format version {version}, and this "
                f"sigfleet reads {FORMAT_VERSION}"
            )
        return names


def _is_own_name(name: str) -> bool:
    return name == _MANIFEST or bool(_PART_NAME.fullmatch(name))
