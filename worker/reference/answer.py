"""What a batch equation can say about a group."""

from enum import Enum, auto


class Answer(Enum):
    """The result of a batch equation. Unless it is ACCEPT, the signatures are verified singly."""

    ACCEPT = auto()
    """Some choice of signs satisfies the equation."""

    FAIL = auto()
    """No choice does, so at least one signature is invalid."""

    UNDECIDED = auto()
    """The algorithm does not apply to this group, which may well be valid."""
