"""Remembers verified roots, so that a tree costs one base verification."""

import threading
from collections import OrderedDict

_MAX_BYTES = 32 << 20
# What Python adds to each entry, roughly.
_ENTRY_BYTES = 300


class VerifiedRoots:
    """A bounded cache of roots whose base signature was valid. Threads may share it.

    A hit needs the same statement, key and signature, so it never changes a verdict. The oldest
    entries are evicted first.
    """

    def __init__(self, max_bytes: int = _MAX_BYTES) -> None:
        self._free_bytes = max_bytes
        # Long keys and signatures are quicker to compare than to hash.
        self._by_statement: OrderedDict[bytes, tuple[bytes, bytes]] = OrderedDict()
        self._changing = threading.Lock()

    def has(self, statement: bytes, key: bytes, signature: bytes) -> bool:
        return self._by_statement.get(statement) == (key, signature)

    def add(self, statement: bytes, key: bytes, signature: bytes) -> None:
        with self._changing:
            if statement in self._by_statement:
                self._forget(statement)
            self._by_statement[statement] = key, signature
            self._free_bytes -= _size(statement, key, signature)
            while self._free_bytes < 0:
                self._forget(next(iter(self._by_statement)))

    def _forget(self, statement: bytes) -> None:
        self._free_bytes += _size(statement, *self._by_statement.pop(statement))


def _size(*parts: bytes) -> int:
    return _ENTRY_BYTES + sum(map(len, parts))
