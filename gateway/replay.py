"""Decides which readings are replays, independently of the verifier, so each checks the other."""

# How many counters, up to a sensor's highest, a verifier remembers.
WINDOW = 1024
_WHOLE_WINDOW = (1 << WINDOW) - 1


class ReplayWindows:
    """The replay windows of all sensors. It is given the genuine readings in order of arrival."""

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
