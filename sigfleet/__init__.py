"""Tells which of a fleet's signed sensor readings are genuine.

The names in `__all__` are the public API. Every submodule is internal, and may change.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sigfleet._api import SigfleetError, Verdict, Verdicts, Verifier, verify

    __version__: str
else:

    def __getattr__(name: str) -> object:
        # Lazily, since every rank and every command imports this package.
        if name not in (*__all__, "__version__"):
            raise AttributeError(f"module 'sigfleet' has no attribute {name!r}")
        import importlib

        return getattr(importlib.import_module("sigfleet._api"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


__all__ = ["SigfleetError", "Verdict", "Verdicts", "Verifier", "verify"]
