"""The replay guard, against a model that keeps every counter in a set."""

import json
import sqlite3
import threading
from collections import Counter, defaultdict
from contextlib import ExitStack, closing
from random import Random

import pytest

from sigfleet import _kernel
from sigfleet._kernel import VerdictColumns
from sigfleet.common.errors import SigfleetError
from sigfleet.pipeline.replay.answers import AnswerLimits, KeyReusedError, RequestIdentity
from sigfleet.pipeline.replay.guard import ReplayGuard
from sigfleet.pipeline.replay.state import StateFile
from tests.support.commands import SIGFLEET, run, wait_until
from tests.support.records import parse_lines

WINDOW = 1024
LARGEST = (1 << 64) - 1


def verdicts_of(readings, **fields):
    """The verdicts of genuine readings, each a key id and a counter."""
    verdicts = (
        {"index": index, **fields, "key_id": key_id, "counter": counter, "verdict": "valid"}
        for index, (key_id, counter) in enumerate(readings)
    )
    text = "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in verdicts)
    return VerdictColumns.from_json_lines(text.encode())


def outcomes(screening):
    reply = screening.verdicts.result(timeout=0)
    told = [
        (each["verdict"], each.get("reason", "")) for each in parse_lines(reply.to_json_lines())
    ]
    assert told == [_kernel.REASONS[number] for number in reply.reasons]
    return [reason or verdict for verdict, reason in told]


def deliver(guard, readings, request=None):
    with guard.screen(verdicts_of(readings)) as screening:
        screening.commit(request and (request, bytes(screening.verdicts.result().to_json_lines())))
    return outcomes(screening)


def by_the_model(seen, readings):
    expected = []
    for key_id, counter in readings:
        if counter <= max(seen[key_id], default=0) - WINDOW:
            expected.append("too_old")
        else:
            expected.append("seen_before" if counter in seen[key_id] else "valid")
            seen[key_id].add(counter)
    return expected


def traffic(rng, start):
    """Counters that creep, repeat, and jump by about a word or a window, either way."""
    counters = dict.fromkeys(["a", 'b"\\\0\N{SNOWMAN}', "c"], start)
    steps = [0, 1, 1, 1, 2, 63, 64, 65, 128, 500, WINDOW - 1, WINDOW, WINDOW + 1]
    past = []
    while True:
        key_id = rng.choice(list(counters))
        if past and rng.random() < 0.3:
            yield rng.choice(past[-40:])
            continue
        if rng.random() < 0.3:
            past.append((key_id, max(0, counters[key_id] - rng.choice(steps))))
        else:
            step = rng.choice(steps if rng.random() < 0.3 else steps[:8])
            counters[key_id] = min(LARGEST, counters[key_id] + step)
            past.append((key_id, counters[key_id]))
        yield past[-1]


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "state")


@pytest.fixture
def guard(path):
    with closing(ReplayGuard(path)) as guard:
        yield guard


@pytest.mark.parametrize("start", [0, (1 << 63) - 9000, LARGEST - 20_000])
def test_the_window_is_the_models_across_restarts(start, path):
    rng, seen, met = Random(start), defaultdict(set), Counter()
    source = traffic(rng, start)
    for _ in range(10):
        with closing(ReplayGuard(path)) as guard, guard.saving():
            for _ in range(20):
                readings = [next(source) for _ in range(rng.randrange(20))]
                expected = by_the_model(seen, readings)
                assert deliver(guard, readings) == expected
                met.update(expected)
    assert min(met["valid"], met["seen_before"], met["too_old"]) > 50
    with closing(StateFile(path, create=False)) as file:
        highest = {key_id: counter for key_id, counter, _ in file.counters()}
    assert highest == {key_id: max(counters) for key_id, counters in seen.items()}


@pytest.mark.parametrize("seed", range(20))
def test_overlapping_screenings_accept_once_and_refuse_only_what_was_reported(seed):
    rng, guard = Random(seed), ReplayGuard(None)
    source, reported, opened, waits = traffic(rng, 0), defaultdict(set), [], 0
    for step in range(1000):
        if step < 300 and rng.random() < 0.5:
            readings = [next(source) for _ in range(rng.randrange(1, 6))]
            opened.append((guard.screen(verdicts_of(readings)), readings))
            waits += not opened[-1][0].verdicts.done()
        elif opened:
            assert opened[0][0].verdicts.done(), "the oldest waits for nothing"
            screening, readings = opened.pop(rng.randrange(len(opened)))
            if not screening.verdicts.done() or rng.random() < 0.3:
                screening.release()
                continue
            for (key_id, counter), outcome in zip(readings, outcomes(screening), strict=True):
                if outcome == "too_old":
                    assert counter <= max(reported[key_id]) - WINDOW
                else:
                    assert (counter in reported[key_id]) == (outcome == "seen_before")
                    reported[key_id].add(counter)
            screening.commit()
    assert waits > 10
    everything = [(key_id, each) for key_id in reported for each in range(max(reported[key_id]))]
    probe = rng.sample(everything, 300)
    assert deliver(guard, probe) == by_the_model(reported, probe)


def test_the_edge_of_the_window(guard):
    counters = [5000, 5000 - WINDOW, 5001 - WINDOW, 5001 - WINDOW, 0]
    expected = ["valid", "too_old", "valid", "seen_before", "too_old"]
    assert deliver(guard, [("a", each) for each in counters]) == expected
    assert deliver(guard, [("b", 0), ("b", 0)]) == ["valid", "seen_before"]


@pytest.mark.parametrize(
    ("ending", "expected"), [("commit", ["seen_before", "too_old"]), ("release", ["valid"] * 2)]
)
def test_a_copy_waits_for_the_fate_of_its_original(ending, expected, guard):
    first = guard.screen(verdicts_of([("a", 1), ("b", 5000)]))
    copy = guard.screen(verdicts_of([("a", 1), ("b", 1), ("c", 1)]))
    assert not copy.verdicts.done()
    # Others neither wait, nor spoil the place of the one that does.
    assert deliver(guard, [("a", 2), ("c", 9000)]) == ["valid", "valid"]
    getattr(first, ending)()
    assert outcomes(copy) == [*expected, "valid"]


def test_only_valid_verdicts_count_and_ids_cannot_pose_as_them(guard):
    line = b'{"index":0,"key_id":"a","counter":9000,"verdict":"invalid","reason":"bad_signature"}'
    forged = VerdictColumns.from_json_lines(line)
    with guard.screen(forged) as screening:
        assert screening.verdicts.result() == forged
        screening.commit()
    guard.recall(forged.counters(), forged.reasons)
    pose = {"key_id": "b", "counter": 7, "verdict": "valid"}
    screening = guard.screen(verdicts_of([("a", 1), ("a", 1)], id=pose))
    assert outcomes(screening) == ["valid", "seen_before"]
    assert [each["id"] for each in parse_lines(screening.verdicts.result().to_json_lines())] == [
        pose
    ] * 2


def test_a_valid_verdict_without_a_counter_does_not_pass(guard):
    assert deliver(guard, [("a", None)]) == ["bad_counter"]


def test_threads_accept_each_reading_once(guard):
    accepted = []

    def send():
        for counter in range(200):
            with guard.screen(verdicts_of([("a", counter)])) as screening:
                screening.verdicts.result()
                accepted.extend([counter] * (outcomes(screening) == ["valid"]))
                screening.commit()

    with guard.saving():
        threads = [threading.Thread(target=send) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    assert sorted(accepted) == list(range(200))


def test_more_devices_than_one_statement_takes(path):
    readings = [(f"device-{number}", number) for number in range(1000)]
    for expected in ("valid", "seen_before"):
        with closing(ReplayGuard(path)) as guard, guard.saving():
            assert deliver(guard, readings) == [expected] * 1000


def test_an_answer_is_bound_to_token_and_body_and_saved_with_its_counters(path):
    request = RequestIdentity.of(b"token", b"key", b"body")
    with closing(ReplayGuard(path)) as guard:
        guard.screen(verdicts_of([("a", 1)])).release()
        assert guard.answer(request) is None
        deliver(guard, [("a", 1)], request)
        assert guard.answer(request) == verdicts_of([("a", 1)]).to_json_lines()
    with closing(ReplayGuard(path)) as guard, guard.saving():
        assert guard.answer(request) is None
        assert deliver(guard, [("a", 1)], request) == ["valid"]
    with closing(ReplayGuard(path)) as guard:
        assert guard.answer(request) == verdicts_of([("a", 1)]).to_json_lines()
        assert deliver(guard, [("a", 1)]) == ["seen_before"]
        assert guard.answer(RequestIdentity.of(b"other", b"key", b"body")) is None
        assert guard.answer(RequestIdentity.of(b"tokenk", b"ey", b"body")) is None
        with pytest.raises(KeyReusedError):
            guard.answer(RequestIdentity.of(b"token", b"key", b"other"))


def test_an_expired_key_is_free_again(path):
    with closing(ReplayGuard(path, limits=AnswerLimits(seconds=0))) as guard, guard.saving():
        deliver(guard, [("a", 1)], RequestIdentity.of(b"", b"key", b"body"))
        assert guard.answer(RequestIdentity.of(b"", b"key", b"other")) is None
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT count(*) FROM answers").fetchone() == (0,)


def test_the_oldest_answers_are_evicted():
    guard = ReplayGuard(None, checks_counters=False, limits=AnswerLimits(bytes=10_000))
    requests = [RequestIdentity.of(b"", b"%d" % number, b"") for number in range(31)]
    for request, size in zip(requests, [15] * 30 + [1000], strict=True):
        assert deliver(guard, [("a", 1)] * size, request) == ["valid"] * size
        guard.save()
    kept = [guard.answer(request) for request in requests]
    assert 7000 < sum(map(len, filter(None, kept))) <= 10_000
    assert (kept[0], bool(kept[-2]), kept[-1]) == (None, True, None)


def test_nothing_is_screened_while_saves_fail_and_nothing_is_lost_after(path):
    readings = [(f"device-{number}", 1) for number in range(1000)]
    with closing(ReplayGuard(path)) as guard:
        with guard._file.reading() as database:
            database.execute("PRAGMA max_page_count = 1")
        deliver(guard, readings)
        for step in (guard.save, guard.check, lambda: deliver(guard, [("a", 1)])):
            with pytest.raises(SigfleetError, match="disk is full"):
                step()
        database.execute("PRAGMA max_page_count = 100000")
        guard.save()
        guard.check()
    with closing(ReplayGuard(path)) as guard:
        assert set(deliver(guard, readings)) == {"seen_before"}


def test_a_file_has_one_holder_under_any_name(path, tmp_path):
    (tmp_path / "alias").symlink_to(path)
    with closing(ReplayGuard(path)), pytest.raises(SigfleetError, match="in use by another"):
        ReplayGuard(str(tmp_path / "alias"))
    ReplayGuard(path).close()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("PRAGMA user_version = 2", "format version 2"),
        ("PRAGMA application_id = 0", "of another kind"),
        ("INSERT INTO counters VALUES ('a', x'00', 0)", "damaged counter"),
        (None, "not a database"),
    ],
)
def test_a_strange_file_is_refused_untouched(change, cause, path, tmp_path):
    ReplayGuard(path).close()
    if change:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute(change)
    else:
        (tmp_path / "state").write_text("readings\n" * 100)
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    with pytest.raises(SigfleetError, match=cause):
        ReplayGuard(path)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before


def counters(path, *options):
    return run(SIGFLEET, "counters", "--state", path, *options)


@pytest.mark.parametrize("is_held", [True, False])
def test_the_operator_lists_and_resets(is_held, path):
    with ExitStack() as held:
        guard = held.enter_context(closing(ReplayGuard(path)))
        held.enter_context(guard.saving())
        deliver(guard, [("a", 5000), ("b", LARGEST)])
        wait_until(lambda: counters(path).lines, "the counters are saved")
        assert counters(path).column("counter") == [5000, LARGEST]
        on_its_way = guard.screen(verdicts_of([("a", 5001)]))
        if not is_held:
            held.close()
        assert counters(path, "--reset", "a").status == 0
        on_its_way.commit()
        assert counters(path).column("key_id") == ["b"]
        if not is_held:
            guard = held.enter_context(closing(ReplayGuard(path)))
        assert deliver(guard, [("a", 1), ("b", 1)]) == ["valid", "too_old"]


def test_the_operators_mistakes(path, tmp_path):
    assert "No such file" in counters(path).error
    assert list(tmp_path.iterdir()) == []
    ReplayGuard(path).close()
    assert "no counter for the key id 'a'" in counters(path, "--reset", "a").error
