"""The truth about replays, worked out apart from the verifier, so that each checks the other."""

# How many counters, up to a sensor's highest, a verifier remembers.
WINDOW = 1024
_WHOLE_WINDOW = (1 << WINDOW) - 1


class Sink:
    """Sees the genuine readings in the order of their arrival."""

    def __init__(self) -> None:
        # Each sensor's highest counter, and a bit for each that was seen, the highest in bit 0.
        self._windows: dict[str, tuple[int, int]] = {}

    def admits(self, sensor: str, seq: int) -> bool:
        highest, seen = self._windows.get(sensor, (0, 0))
        if seq > highest:
            self._windows[sensor] = seq, (seen << min(seq - highest, WINDOW) | 1) & _WHOLE_WINDOW
            return True
        age = highest - seq
        if age >= WINDOW or seen >> age & 1:
            return False
        self._windows[sensor] = highest, seen | 1 << age
        return True
