"""Every row of the benchmark, with the project's goals for speed."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

from sigfleet import _kernel
from sigfleet.common.settings import DEFAULT_TABLE_BYTES, GROUP_SIZES
from sigfleet.experiments.bench import ours, rare, workloads
from sigfleet.experiments.bench.contender import Contender, Sampler
from sigfleet.experiments.bench.ours import FASTEST, Command
from sigfleet.experiments.bench.rivals import CRYPTO_MB, ECDSA, LIBSECP256K1
from sigfleet.experiments.bench.rows import Faster, Row, Within
from sigfleet.experiments.bench.signer import Key, Signed, Signer
from sigfleet.experiments.bench.sizes import Size
from sigfleet.experiments.bench.workloads import Workload, never_seen, one_signer, repeating

_GROUP_SIZE = 4
_ZIPF_SKEW, _ZIPF_WARM_UPS = 0.8, 10
_TINY_TABLE_BYTES = 1 << 20


def all_rows(size: Size, command: Command) -> list[Row]:
    return [
        *_warm(size),
        *_commands(size, command),
        *_many_keys(size),
        *_other_curves(size),
        *_slow_inputs(size),
        *_equations(size),
        *_peers(size),
    ]


def _warm(size: Size) -> Iterator[Row]:
    for backend in _kernel.BACKENDS:
        goals = []
        if backend == FASTEST:
            goals.append(Faster("Kernel, warm tables", 16, CRYPTO_MB.contender(size.peer)))
            goals.append(Faster("The same, by cryptography", 60))
        if backend == "portable":
            goals.append(Faster("Portable kernel", 10))
        work, kernel = f"Kernel, {size.keys:,} keys", ours.kernel(backend, is_warm=True)
        yield Row(f"warm-{backend}", work, "speed", kernel, _fleet(size), goals)

    goal = Faster("Half of the signatures invalid", 0.95, _on_the_fleet("all valid", size))
    half_invalid = repeating("P-256", size.keys, size.warm, invalid=0.5)
    kernel = ours.kernel(is_warm=True)
    yield Row("half-invalid", "Kernel, half invalid", "speed", kernel, half_invalid, [goal])


def _commands(size: Size, command: Command) -> Iterator[Row]:
    def row(name: str, work: str, contender: Contender, *goals: Faster | Within) -> Row:
        sample = repeating("P-256", size.keys, size.peer, ours.TAMPERED)
        return Row(name, work, "speed", contender, sample, goals, warm_ups=0, is_command=True)

    whole = f"Whole command, {size.records:,} records"
    goal = Faster("Whole command, cold start", 30)
    yield row("command-jsonl", whole, command.on_one_core(as_csv=False), goal)
    yield row("command-csv", f"{whole}, CSV", command.on_one_core(as_csv=True))

    goal = Faster("Two cores, by threads", 1.8, command.by_the_clock("one thread", 1))
    threads = row("threads", "Two threads, in wall time", command.by_the_clock(FASTEST, 2), goal)
    yield replace(threads, kind="overhead")
    work = "Intake and master, under MPI"
    yield replace(row("mpi", work, command.intake_and_master(), Within(work, 400)), kind="overhead")


def _many_keys(size: Size) -> Iterator[Row]:
    work = f"{size.large_fleet_keys:,} keys, Zipf {_ZIPF_SKEW}"
    traffic = workloads.zipf(size.large_fleet_keys, _ZIPF_SKEW, size.records // _ZIPF_WARM_UPS)
    kernel, goals = ours.kernel(is_warm=False), [Faster(work, 15)]
    yield Row("zipf", f"Kernel, {work}", "speed", kernel, traffic, goals, _ZIPF_WARM_UPS)
    for backend in _kernel.BACKENDS:
        goals = [Faster("Never-seen keys", 2.6, CRYPTO_MB.contender(size.peer))]
        yield Row(
            f"never-seen-{backend}",
            "Kernel, never-seen keys",
            "speed",
            ours.kernel(backend, is_warm=False),
            never_seen(size.cold),
            goals if backend == FASTEST else [],
        )


def _other_curves(size: Size) -> Iterator[Row]:
    work, kernel = f"Kernel, {size.keys:,} keys", ours.kernel(is_warm=True)
    for goal in [
        Faster("P-192", 1, _on_the_fleet("P-256", size)),
        Faster("P-224", 1, _on_the_fleet("P-256", size)),
        Faster("secp256k1", 20, LIBSECP256K1.contender(size.peer)),
        Faster("P-384", 10, CRYPTO_MB.contender(size.peer)),
    ]:
        yield Row(f"curve-{goal.title}", work, "speed", kernel, _fleet(size, goal.title), [goal])


def _slow_inputs(size: Size) -> Iterator[Row]:
    def row(
        name: str, work: str, inputs: Iterator[Workload], limit: int = DEFAULT_TABLE_BYTES
    ) -> Row:
        goals = [Faster("The slowest input", 1)]
        return Row(f"slow-{name}", work, "slow input", ours.worker(limit), inputs, goals)

    def compressed(signer: Signer, key: Key) -> Signed:
        return workloads.ordinary(signer, key).compressed()

    count = size.cold // 2
    paths: dict[str, tuple[str, Callable[[Signer, Key], Signed]]] = {
        "doubling": ("u1 G = u2 Q", rare.equal_halves),
        "infinity": ("u1 G = -u2 Q", rare.opposite_halves),
        "zero": ("Digest 0", rare.zero_digest),
    }
    for name, (work, sign) in paths.items():
        yield row(name, f"{work}, never-seen keys", never_seen(count, sign))
        yield row(f"{name}-table", f"{work}, the key G", one_signer(count, sign, secret=1))
    yield row("wrapped", "x(R) = r + n, never-seen keys", workloads.wrapped_x(count))
    # The square root is hardest on P-224.
    for curve in ("P-256", "P-224"):
        inputs = never_seen(count, compressed, curve=curve)
        yield row(f"compressed-{curve}", "Compressed never-seen keys", inputs)
    yield row("lone", "Batches of one never-seen key", never_seen(size.peer, batch_size=1))
    for uses in (2, 4, 8):
        work = f"Keys that leave after {uses} batches"
        yield row(f"leaving-{uses}", work, never_seen(size.cold, uses=uses))
    work, inputs = "Keys that leave after 8 batches, in 1 MiB", never_seen(size.cold, uses=8)
    yield row("leaving-tiny", work, inputs, _TINY_TABLE_BYTES)
    inputs = repeating("P-256", size.keys, size.cold)
    yield row("tiny", f"{size.keys:,} keys, in 1 MiB", inputs, _TINY_TABLE_BYTES)


def _equations(size: Size) -> Iterator[Row]:
    star = ours.kernel(FASTEST, "ecdsa-star", GROUP_SIZES["ecdsa-star"].default, is_warm=False)
    yield Row("ecdsa-star", "ECDSA*, never-seen keys", "equation", star, never_seen(size.cold))
    for algorithm, backend in itertools.product(["a1", "a2", "a3"], _kernel.BACKENDS):
        work = f"{algorithm.upper()}, one signer, groups of {_GROUP_SIZE}"
        kernel = ours.kernel(backend, algorithm, _GROUP_SIZE, is_warm=True)
        yield Row(f"{algorithm}-{backend}", work, "equation", kernel, one_signer(size.cold // 4))


def _peers(size: Size) -> Iterator[Row]:
    for peer, curve in [
        (CRYPTO_MB, "P-256"),
        (ECDSA, "P-256"),
        (LIBSECP256K1, "secp256k1"),
        (CRYPTO_MB, "P-384"),
    ]:
        inputs = repeating(curve, size.keys, int(size.peer * max(1, peer.sample)))
        contender = peer.contender(size.peer)
        yield Row(f"peer-{peer.name}-{curve}", peer.name, "peer", contender, inputs)


def _fleet(size: Size, curve: str = "P-256") -> Iterator[Workload]:
    return repeating(curve, size.keys, size.warm)


def _on_the_fleet(name: str, size: Size) -> Contender:
    """The warm kernel as its own rival: on valid P-256, whatever the row's workload."""

    def start() -> Sampler:
        sample, workload = ours.kernel(is_warm=True).start(), next(_fleet(size))
        return lambda _: sample(workload)

    return Contender(name, start)
