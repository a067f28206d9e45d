"""sigfleet as a contender: the kernel alone, a worker's whole job, and the command."""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from sigfleet import _kernel
from sigfleet.common.batches import Reply
from sigfleet.common.keyring import make_reader
from sigfleet.common.nodes import usable_cores
from sigfleet.common.settings import DEFAULT_TABLE_BYTES, Settings
from sigfleet.experiments.bench import master_cost
from sigfleet.experiments.bench.certified import Certified, with_certificates
from sigfleet.experiments.bench.contender import Contender, Counted, Sampler, Unavailable, timed
from sigfleet.experiments.bench.fleet import Fleet
from sigfleet.experiments.bench.workloads import Size, Workload
from sigfleet.experiments.recording import Recording
from sigfleet.worker.verifier import BatchVerifier

FASTEST = _kernel.BACKENDS[0]
# The size of table that a thousand busy keys reach in a long run.
WARM_TABLE_SIZE = _kernel.TABLE_SIZES - 2
TAMPERED = 0.01
_EVERYTHING = Counted(hashing=True, parsing=True, tables=True)
_IS_VALID = bytes(verdict == "valid" for verdict, _ in _kernel.REASONS).ljust(256, b"\0")


def kernel(
    backend: str = FASTEST, algorithm: str = "lanes", group_size: int = 1, *, is_warm: bool
) -> Contender:
    """If warm, the tables are built before timing starts. If not, building them is timed."""

    def start() -> Sampler:
        verifier = _new_verifier(backend, is_warm)

        def sample(workload: Workload) -> float:
            batches = workload.parsed
            answers = (verifier.verify(batch, algorithm, group_size)[0] for batch in batches)
            return timed(lambda: b"".join(answers), workload.signatures)

        return sample

    return Contender(backend, start, Counted(tables=not is_warm))


def reader_and_kernel(backend: str = FASTEST, *, is_warm: bool) -> Contender:
    """For schemes that hash a message together with its signature, and so parse it first."""

    def start() -> Sampler:
        verifier = _new_verifier(backend, is_warm)
        reader_of = cache(partial(make_reader, Settings()))

        def sample(workload: Workload) -> float:
            reader = reader_of(workload.keyring)
            parsed = (batch.parse(reader) for batch in workload.batches)
            rounds = (each.verdicts(b"", [], verifier) for each in parsed)
            reasons = (verdicts.reasons for verdicts in rounds if verdicts is not None)
            return timed(lambda: b"".join(reasons).translate(_IS_VALID), workload.signatures)

        return sample

    return Contender(backend, start, Counted(hashing=True, parsing=True, tables=not is_warm))


def worker(table_bytes: int) -> Contender:
    """All the work from framed records to the JSON lines of their verdicts."""

    def start() -> Sampler:
        verifier: BatchVerifier | None = None

        def sample(workload: Workload) -> float:
            nonlocal verifier
            settings = Settings(table_bytes=table_bytes, allow=["digest"])
            verifier = verifier or BatchVerifier(settings, workload.keyring)
            reasons = (_render(reply) for reply in map(verifier.verify, workload.batches))
            return timed(lambda: b"".join(reasons).translate(_IS_VALID), workload.signatures)

        return sample

    return Contender(FASTEST, start, _EVERYTHING)


def _new_verifier(backend: str, is_warm: bool) -> _kernel.Verifier:
    return _kernel.Verifier(backend, DEFAULT_TABLE_BYTES, WARM_TABLE_SIZE if is_warm else None)


def _render(reply: Reply) -> bytes:
    """Render the verdicts as a sink would, and give their reasons."""
    reply.verdicts.to_json_lines()
    return reply.verdicts.reasons


@dataclass(frozen=True)
class Command:
    """`sigfleet verify` on one file of readings, which is written when it is first needed."""

    size: Size
    folder: Path
    curve: str = "P-256"

    @cached_property
    def recording(self) -> Recording:
        self.folder.mkdir(exist_ok=True)
        return Fleet(self.curve, self.size.keys, TAMPERED).record(self.size.records, self.folder)

    @cached_property
    def certified(self) -> Certified:
        return with_certificates(self.recording)

    def in_format(self, format: str) -> Recording:
        if format == "parquet":
            try:
                return self.recording.as_parquet()
            except ImportError:
                raise Unavailable(
                    "Parquet needs pyarrow: pip install 'sigfleet[parquet]'."
                ) from None
        if format == "csv":
            return self.recording.as_csv()
        if format == "ocmf":
            (folder := self.folder / format).mkdir()
            fleet = Fleet("P-256", self.size.keys, TAMPERED)
            return fleet.record(self.size.records, folder, as_ocmf=True)
        return self.recording

    def on_one_core(self, format: str, backend: str = FASTEST) -> Contender:
        def start() -> Sampler:
            recording, flags = self.in_format(format), ["--threads", "1", "--backend", backend]
            return lambda _: recording.verify(*flags).cpu_seconds / self.size.records

        return Contender(backend, start, _EVERYTHING)

    def on_certificates(self, *, by_authority: bool) -> Contender:
        def start() -> Sampler:
            listed, certified, crl = self.certified
            recording, flags = (certified, [f"--crl={crl}"]) if by_authority else (listed, [])
            return lambda _: recording.verify("--threads=1", *flags).cpu_seconds / self.size.records

        return Contender(FASTEST if by_authority else "a keyring", start, _EVERYTHING)

    def in_wall_time(self, name: str, threads: int) -> Contender:
        def start() -> Sampler:
            if len(usable_cores()) < threads:
                raise Unavailable(f"{threads} threads need as many cores.")
            return lambda _: (
                self.recording.verify(f"--threads={threads}").seconds / self.size.records
            )

        return Contender(name, start, _EVERYTHING)

    def command_and_master(self) -> Contender:
        def sample(_: Workload) -> float:
            return master_cost.measure(self.recording, master_cost.IN_PARTS).seconds

        return Contender("", lambda: sample)
