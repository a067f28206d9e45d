"""Remembers verified roots, so that a tree costs one base verification."""

import threading
from collections import OrderedDict

from sigfleet.schemes.interface import Claim

_MOST_BYTES = 32 << 20
# What Python adds to each entry, roughly.
_ENTRY_BYTES = 300


class VerifiedRoots:
    """A bounded set that forgets what was used longest ago. Threads may share it.

    An entry is the whole claim that the base scheme accepted: key, statement and base signature.
    With less, a verdict could depend on what came before.
    """

    def __init__(self, most_bytes: int = _MOST_BYTES) -> None:
        self._room = most_bytes
        self._sizes: OrderedDict[Claim, int] = OrderedDict()
        self._lock = threading.Lock()

    def recall(self, root: Claim) -> bool:
        with self._lock:
            if is_known := root in self._sizes:
                self._sizes.move_to_end(root)
            return is_known

    def add(self, root: Claim) -> None:
        size = _ENTRY_BYTES + sum(map(len, root))
        with self._lock:
            self._room += self._sizes.pop(root, 0) - size
            self._sizes[root] = size
            while self._room < 0:
                self._room += self._sizes.popitem(last=False)[1]
