"""Shows how each part of a record was read, and which change would make its signature valid."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from sigfleet import _kernel
from sigfleet.common.batches import Batch
from sigfleet.common.verdicts import Verdict
from sigfleet.explain.attempts import Attempt, Budget, Numbers, first_valid, scheme_of_key
from sigfleet.explain.mistakes import MISTAKES, all_little_endian
from sigfleet.schemes.registry import ECDSA, EXTERNAL_SCHEMES

_SHOWN_BYTES = 200
_HOLDS = "The signature holds as it is"
# What to say, by the verdict's reason, when the signature itself is valid.
_WHEN_VALID = {
    None: f"{_HOLDS}.",
    "high_s": f"{_HOLDS}, but s exceeds n/2. Drop --low-s, or have the device send n − s.",
    "bad_signature_encoding": "The signature holds, so only its encoding is at fault.",
    "unknown_key": f"{_HOLDS} under the record's own key, which the keyring lacks.",
    "key_mismatch": f"{_HOLDS}, but the record's key, curve or hash contradicts the keyring's, "
    "or its key_id its certificate's.",
    "revoked_key": f"{_HOLDS}, but its key is revoked.",
    "expired_key": f"{_HOLDS}, but its key has expired. To verify old records, give --at or "
    "--time-field.",
    "key_not_yet_valid": f"{_HOLDS}, but its key is not valid yet.",
    "digest_not_allowed": f"{_HOLDS}, but anyone can make up a digest with a signature. Give the "
    "message, or --allow digest.",
    "sha1_not_allowed": f"{_HOLDS}, but SHA-1 has collisions. To trust it, give --allow sha1.",
    "unknown_issuer": f"{_HOLDS}, but no authority in --ca issued its certificate. If an "
    "intermediate is missing, have the record carry it, or add it with --ca.",
    "forged_certificate": f"{_HOLDS}, but its certificate is not signed by the issuer it names.",
    "issuer_not_authority": f"{_HOLDS}, but an issuer in its chain may not issue certificates.",
    "path_too_long": f"{_HOLDS}, but its chain has more intermediates than are allowed.",
    "name_not_permitted": f"{_HOLDS}, but an authority in its chain may not certify that name.",
    "critical_extension": f"{_HOLDS}, but its chain has a critical extension that is unknown.",
    "weak_certificate": f"{_HOLDS}, but its chain relies on a broken hash or a short key.",
    "not_for_signing": f"{_HOLDS}, but its certificate is not for signatures.",
    "no_common_name": f"{_HOLDS}, but its certificate needs exactly one common name, as its id.",
    "bad_certificate": f"{_HOLDS}, but its chain cannot be read, or breaks a rule of X.509.",
    "revoked_certificate": f"{_HOLDS}, but a certificate in its chain is revoked.",
    "expired_certificate": f"{_HOLDS}, but a certificate in its chain has expired. To verify old "
    "records, give --at or --time-field.",
    "certificate_not_yet_valid": f"{_HOLDS}, but a certificate in its chain is not valid yet.",
    "stale_crl": f"{_HOLDS}, but a CRL is out of date. Give the authority's latest with --crl.",
    "bad_crl": f"{_HOLDS}, but a CRL in its issuer's name is not that issuer's.",
}


class _Entry(NamedTuple):
    """A key of the keyring. `objection` is the reason why it is not in force, if it is not."""

    key_id: str
    scheme: str
    key: bytes
    curve: str | None
    hash: str | None
    objection: str | None

    @property
    def is_standard(self) -> bool:
        return self.scheme not in EXTERNAL_SCHEMES


@dataclass(frozen=True)
class Explanation:
    """The explanation of one signature: its parts as (name, text), and what was found."""

    parts: list[tuple[str, str]]
    findings: list[str]


class Explainer:
    """Explains records under one keyring, at the time `now`."""

    def __init__(self, reader: _kernel.Reader, now: float) -> None:
        self._reader = reader
        self._ring = [_Entry(*entry) for entry in reader.entries(now)]

    def explain(self, record: Batch, verdict: Verdict) -> list[Explanation]:
        """One for each signature. Empty if the record is unreadable; its verdict then says why."""
        signatures: dict[object, list[dict[str, Any]]] = {}
        for parts in self._reader.inspect(record):
            signatures.setdefault(parts.get("signature"), []).append(parts)
        explanations = []
        for readings in signatures.values():
            # OCMF names a signer twice, and the keyring may write an id otherwise than COSE does.
            listed = [each for each in readings if self._entries_for(each)]
            if not listed and len(signatures) == 1:
                listed = [each | {"key_id": verdict.key_id} for each in readings]
            first, *others = listed or readings
            # COSE may have signed an empty header in either of two ways.
            ways = [first, *(each for each in others if not each["is_fallback"])]
            holding = (
                way for way in ways if first_valid(_under(e, way) for e in self._entries_for(way))
            )
            explanations.append(self._explain_signature(next(holding, first), verdict))
        return explanations

    def _entries_for(self, parts: dict[str, Any]) -> list[_Entry]:
        is_lone = self._reader.is_lone_key
        return [entry for entry in self._ring if is_lone or entry.key_id == parts["key_id"]]

    def _explain_signature(self, parts: dict[str, Any], verdict: Verdict) -> Explanation:
        own = self._entries_for(parts)
        carried = parts["public_key"]
        recognised = parts["scheme"] or (
            scheme_of_key(carried, parts["curve"]) if carried else None
        )
        scheme = parts["scheme"] or (own[0].scheme if own else recognised or ECDSA)
        if scheme in EXTERNAL_SCHEMES or (own and not any(entry.is_standard for entry in own)):
            return _of_other_scheme(scheme, own, parts, verdict)

        sources = [(f"{e.key_id} in the keyring", _under(e, parts)) for e in own if e.is_standard]
        if carried:
            sources.append(("the record's own", Attempt(parts | {"scheme": recognised})))
        attempts = [attempt for _, attempt in sources]
        shown = [_key(*source) for source in sources] or [("key", "there is none to try")]
        shown += [*_certificate(carried), *_content(parts)]
        first = attempts[0] if attempts else Attempt(parts)
        if scheme != ECDSA:
            shown.insert(0, ("scheme", scheme))
        if first.takes_digest:
            shown += [("hash", first.hash), ("digest", first.digest.hex())]
        numbers = next((each.numbers for each in attempts if each.numbers), None)
        shown.append(_signature(parts, numbers))
        if numbers:
            shown += [("r", numbers.r.hex()), ("s", numbers.s.hex())]
        return Explanation(shown, self._findings(parts, attempts, verdict))

    def _findings(
        self, parts: dict[str, Any], attempts: list[Attempt], verdict: Verdict
    ) -> list[str]:
        if first_valid(attempts):
            return [_WHEN_VALID.get(verdict.reason, _WHEN_VALID[None])]
        budget = Budget()
        found = (
            first_valid(budget.within(each for one in attempts for each in _undo(one, 1)))
            or first_valid(each for one in attempts for each in all_little_endian(one))
            or first_valid(Budget().within(self._under_other_keys(parts, verdict)))
            or first_valid(budget.within(each for one in attempts for each in _undo(one, 2)))
        )
        if found:
            return list(found.changes)
        if not attempts:
            lack = "No key of the keyring made this signature" if self._ring else "There is no key"
            return [f"{lack}. Give the device's key with --keys."]
        has_message = attempts[0].message is not None
        names = dict.fromkeys(
            name
            for name, undo, applies_to in MISTAKES
            if applies_to(attempts[0].scheme) and (has_message or next(undo(attempts[0]), None))
        )
        tried = ", ".join([*names, *["another key of the keyring"] * bool(self._ring)])
        cut = " The message is large, so not all were tried in pairs." * budget.is_spent
        cut += " Only the digest is at hand, so the message was not varied." * (not has_message)
        return [f"No cause was found. None of the usual mistakes makes it hold ({tried}).{cut}"]

    def _under_other_keys(self, parts: dict[str, Any], verdict: Verdict) -> Iterator[Attempt]:
        digest = cache(lambda hash: Attempt(parts | {"hash": hash}).digest)
        is_misspelt = verdict.reason == "unknown_key" and verdict.detail
        for entry in filter(attrgetter("is_standard"), self._ring):
            attempt = _under(entry, parts)
            cause = (
                "The record's key_id must be written exactly as in the keyring."
                if is_misspelt
                else "Either the record's key_id is wrong, or that device uses another's."
            )
            hashed = {"message": None, "digest_hex": digest(attempt.hash)}
            change = f"It was signed by another key of the keyring, {entry.key_id}. {cause}"
            yield attempt.but(change, **hashed if attempt.takes_digest else {})


def _undo(attempt: Attempt, count: int, first: int = 0) -> Iterator[Attempt]:
    """Every way to undo `count` mistakes, chosen from `MISTAKES[first:]`."""
    if count == 0:
        yield attempt
        return
    for place, (_, undo, applies_to) in enumerate(MISTAKES[first:], first):
        for changed in undo(attempt) if applies_to(attempt.scheme) else ():
            yield from _undo(changed, count - 1, place + 1)


def _of_other_scheme(
    scheme: str, own: list[_Entry], parts: dict[str, Any], verdict: Verdict
) -> Explanation:
    """No mistake is tried: these schemes have one encoding, and their signer is ours."""
    from sigfleet.schemes.mklhs.trust import stands_for_program

    is_sum = any(stands_for_program(entry.key) for entry in own)
    keys = [
        ("program", e.key_id) if is_sum else ("key", f"{e.key_id} in the keyring, {e.scheme}")
        for e in own
    ]
    if verdict.reason is None:
        finding = _WHEN_VALID[None]
    elif own and all(entry.scheme != scheme for entry in own):
        finding = f"The record names the scheme {scheme}, but its key is of {own[0].scheme}."
    elif verdict.reason == "unknown_key" and not own:
        sums = " If it is a sum, give its --program too." * (scheme == "mklhs")
        finding = f"No keyring holds its key. Give the device's key with --keys.{sums}"
    elif verdict.reason != "bad_signature":
        finding = "The verdict names the cause. The usual mistakes are not tried for this scheme."
    elif is_sum:
        finding = "No cause was found. The sum does not hold for this program's inputs and weights."
    else:
        finding = "No cause was found. The usual mistakes are not tried for this scheme."
    shown = [("scheme", scheme), *keys, *_content(parts), _signature(parts, None)]
    return Explanation(shown, [finding])


def _under(entry: _Entry, parts: dict[str, Any]) -> Attempt:
    stated = {"public_key": entry.key, "curve": entry.curve, "hash": entry.hash or parts["hash"]}
    # A key of "rsa" serves both paddings, so the record's choice stands.
    is_narrowed = (parts["scheme"] or "").startswith(f"{entry.scheme}-")
    return Attempt(parts | stated | {"scheme": parts["scheme"] if is_narrowed else entry.scheme})


def _key(source: str, attempt: Attempt) -> tuple[str, str]:
    # A key that cannot be read may be a private one, so its bytes are never shown.
    if numbers := attempt.but("", signature=None, r=b"\1", s=b"\1").numbers:
        return "key", f"{source}, on {numbers.curve}, x = {numbers.x.hex()}"
    size = len(attempt.fields["public_key"])
    return "key", f"{source}, {size} bytes{', unreadable' * attempt.has_bad_key}"


def _certificate(carried: bytes | None) -> list[tuple[str, str]]:
    from sigfleet.schemes.certificates.certificate import facts_of_first  # It loads OpenSSL.

    return facts_of_first(carried) if carried else []


def _content(parts: dict[str, Any]) -> list[tuple[str, str]]:
    if (message := parts.get("message")) is None:
        return [("message", "none; the record gives its digest")]
    more = "…" if len(message) > _SHOWN_BYTES else ""
    return [("message", f"{len(message)} bytes, {repr(message[:_SHOWN_BYTES])[1:]}{more}")]


def _signature(parts: dict[str, Any], numbers: Numbers | None) -> tuple[str, str]:
    if (whole := parts.get("signature")) is None:
        return "signature", "given as r and s"
    form = "" if numbers is None else ", r‖s" if whole == numbers.r + numbers.s else ", DER"
    return "signature", f"{len(whole)} bytes{form}"
