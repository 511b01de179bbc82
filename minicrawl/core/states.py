"""The life of an engine."""

from enum import Enum, auto


class State(Enum):
    """The engine only ever moves down this list."""

    NEW = auto()
    OPEN = auto()  # Requests can be scheduled; none is sent yet.
    RUNNING = auto()
    DRAINING = auto()  # Nothing more is sent; the work in hand is being finished.
    CLOSING = auto()  # The components are being closed.
    CLOSED = auto()
