"""Offers the service twice what it can do, and checks what it promises then."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.recording import Recording
from sigfleet.experiments.serving.served import Served, usage_of
from sigfleet.experiments.serving.waiting import wait_for_count

RECORDS_A_REQUEST = 4096
# Enough to keep the service busy, and enough to overfill its queue.
_FEW_CONNECTIONS, _MANY_CONNECTIONS = 12, 400
_MEMORY_SAMPLES = 100
_SECONDS_TO_FILL_QUEUE = 120
# What memory may gain after the first half and still count as flat. Allocators settle slowly.
_GROWTH_SHARE, _GROWTH_BYTES = 0.1, 64 << 20


def overload(recording: Recording, options: Sequence[object], seconds: float) -> str:
    """The recording must fill whole requests. They repeat, so there is no replay protection."""
    with Served("--keys", recording.keyring, *options) as service:
        load = _Load(service, recording)
        capacity = load.requests_a_second(min(10, seconds / 4))
        started = time.perf_counter()
        statuses, memory = load.offer_steadily(2 * capacity, seconds)
        # Longer than planned if the client could not keep up.
        taken = max(seconds, load.last_offer - started)
        load.require_all_counted()
    if seconds >= _SECONDS_TO_FILL_QUEUE and not statuses[429]:
        raise SigfleetError(
            "no request got 429, so overload was not tried: "
            "was the machine busy while the capacity was measured?"
        )
    peaks = flat_peaks(memory)
    return (
        f"{taken:.0f} s at {statuses.total() / taken / capacity:.1f} times the capacity of "
        f"{capacity * RECORDS_A_REQUEST:,.0f} records a second: "
        f"{statuses[200] * RECORDS_A_REQUEST:,} records were accepted and answered correctly, and "
        f"{statuses[429] * RECORDS_A_REQUEST:,} refused with 429 and not verified. "
        f"Peak memory of all processes in each quarter: {peaks} MiB"
    )


def flat_peaks(memory: Sequence[int]) -> str:
    """The peak of each quarter of the samples, in MiB. Raises if the last shows growth."""
    quarters = [memory[n * len(memory) // 4 : (n + 1) * len(memory) // 4] for n in range(4)]
    peaks = [max(quarter, default=0) for quarter in quarters]
    text = ", ".join(f"{peak >> 20:,}" for peak in peaks)
    if (early := max(peaks[:2])) and peaks[-1] > early * (1 + _GROWTH_SHARE) + _GROWTH_BYTES:
        raise SigfleetError(f"memory grew under overload; its peak in each quarter: {text} MiB")
    return text


class _Load:
    """HTTP clients that post the same requests again and again, and check every answer."""

    def __init__(self, service: Served, recording: Recording) -> None:
        self._service = service
        self.last_offer = 0.0
        self._bodies = recording.bodies(RECORDS_A_REQUEST)
        self._answers = [service.post(body).verdicts() for body in self._bodies]
        recording.check_answers(self._answers)
        self._answered = len(self._answers)

    def requests_a_second(self, seconds: float) -> float:
        started = time.perf_counter()
        statuses: list[int] = []

        def keep_offering(number: int) -> None:
            while 200 not in statuses or time.perf_counter() - started < seconds:
                statuses.append(self._offer(number))

        with ThreadPoolExecutor(_FEW_CONNECTIONS) as clients:
            list(clients.map(keep_offering, range(_FEW_CONNECTIONS)))
        self._answered += statuses.count(200)
        return statuses.count(200) / (time.perf_counter() - started)

    def offer_steadily(self, rate: float, seconds: float) -> tuple[Counter[int], list[int]]:
        """How many requests got each status, and samples of the memory in use."""
        offers, started = [], time.perf_counter()
        memory: list[int] = []
        with ThreadPoolExecutor(_MANY_CONNECTIONS) as clients:
            for number in range(math.ceil(rate * seconds)):
                time.sleep(max(0, started + number / rate - time.perf_counter()))
                offers.append(clients.submit(self._offer, number))
                if number / rate >= len(memory) * seconds / _MEMORY_SAMPLES:
                    memory.append(usage_of(self._service.process.pid).resident_bytes)
        statuses = Counter(offer.result() for offer in offers)
        self._answered += statuses[200]
        return statuses, memory

    def require_all_counted(self) -> None:
        """The service has verified just those records for which its clients got verdicts."""
        records = self._answered * RECORDS_A_REQUEST
        for name in ("verdicts_total", "node_records_total"):
            wait_for_count(partial(self._count, name), records, f"are counted in {name}")
            if (counted := self._count(name)) != records:
                raise SigfleetError(f"clients got {records:,} verdicts, but {name} is {counted:,}")

    def _count(self, name: str) -> int:
        return int(self._service.metric(name))

    def _offer(self, number: int) -> int:
        self.last_offer = time.perf_counter()
        number %= len(self._bodies)
        response = self._service.post(self._bodies[number])
        is_proper_refusal = response.status == 429 and "Retry-After" in response.headers
        if not is_proper_refusal and response.verdicts() != self._answers[number]:
            raise SigfleetError("under overload, a request got other verdicts than before")
        return response.status
