"""Remembers verified roots, so that a tree costs one base verification."""

import threading
from collections import OrderedDict

_MAX_BYTES = 32 << 20
# What Python adds to each entry, roughly.
_ENTRY_BYTES = 300


class VerifiedRoots:
    """Bounded: it forgets the oldest. Threads may share it.

    It keeps all that the base scheme read, or a verdict could depend on what came before.
    """

    def __init__(self, max_bytes: int = _MAX_BYTES) -> None:
        self._room = max_bytes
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
            self._room -= _size(statement, key, signature)
            while self._room < 0:
                self._forget(next(iter(self._by_statement)))

    def _forget(self, statement: bytes) -> None:
        self._room += _size(statement, *self._by_statement.pop(statement))


def _size(*parts: bytes) -> int:
    return _ENTRY_BYTES + sum(map(len, parts))
