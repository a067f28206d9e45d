"""`experiment attacks`: each attack in turn on the same network."""

from collections.abc import Mapping

from sigfleet._kernel import Reader
from sigfleet.common.keyring import make_reader
from sigfleet.experiments.attacks.outcome import Outcome
from sigfleet.experiments.reporting.findings import Cell, Figure, Findings, Table
from sigfleet.experiments.trials.lab import Lab
from sigfleet.gateway.network import ATTACKS, Network
from sigfleet.gateway.radio import Radio
from sigfleet.gateway.routing import WORMHOLE

_SENSORS = 100
_ROUNDS, _QUICK_ROUNDS = 100, 10
_RATE = 0.1
_NO_ATTACK = "none"
_LOSSLESS = Radio(delay=0.05)
_LOSSY = Radio(loss=0.02, delay=0.05, duplicates=0.01)

_COLUMNS = ["attack", "readings", "records", "caught", "missing", "undetected", "silent_sensors"]
_MEANINGS = (
    "caught: records that the verifier refused. missing: readings that got no verdict at all. "
    "undetected: records that the attacker sent or carried, and that are valid."
)
_NOTES = [
    "A signature shows who made a reading, and its counter that it is new. Neither shows which way "
    "a reading came, or why one did not come. Missing readings get no verdict: it takes an "
    "audit to find gaps in counters, and sensors that have fallen silent.",
    "On a lossy radio, readings go missing and come twice with no attacker, and no verdict tells "
    "that from an attack. And where the first copy of a reading was lost, its replay is valid: "
    "genuine, but perhaps stale.",
    "The attacker has no sensor's key. With one, it could sign any value in that sensor's name, "
    "and nothing here would catch it. The simulation has no congestion, so a flood costs the "
    "verifier work but displaces no reading.",
]


def run(lab: Lab) -> Findings:
    from sigfleet.experiments.attacks.drawing import draw  # matplotlib takes a second to load.

    keyring = lab.traffic(_SENSORS, 0).keyring
    lab.load(keyring, key_tables=True, counter_field="seq", audits=True)
    keys = make_reader(lab.options.settings(), keyring)
    readings = _SENSORS * (_QUICK_ROUNDS if lab.options.is_quick else _ROUNDS)
    lossless, lossy = (_try_each(lab, keys, readings, radio) for radio in (_LOSSLESS, _LOSSY))
    method = (
        f"The network is simulated: {_SENSORS} sensors take {readings:,} readings, and each attack "
        f"has the rate {_RATE}. The verdicts are real: the ranks verified every record against the "
        "keyring, with replay protection, and each verdict matched the simulation's truth."
    )
    lossy_caption = (
        f"The same, when each hop loses {_LOSSY.loss:.0%} of packets and repeats "
        f"{_LOSSY.duplicates:.0%}. Compare each row with the first."
    )
    by_radio = {"lossless": lossless, "lossy": lossy}
    samples = [[radio, *row] for radio, outcomes in by_radio.items() for row in _rows(outcomes)]
    lossless_caption = f"No packet is lost. {_MEANINGS}"
    tables = [
        Table("attacks", "What signatures catch", lossless_caption, _COLUMNS, _rows(lossless)),
        Table("attacks-lossy", "On a lossy radio", lossy_caption, _COLUMNS, _rows(lossy)),
        _reasons_table(lossless),
        _audit_table(by_radio),
        Table.samples("attacks", "Every run.", ["radio", *_COLUMNS], samples),
    ]
    caption = (
        f"Simulated: {readings:,} readings, rate {_RATE}. Each sensor's route to the sink, on a "
        f"radio that loses nothing. {_MEANINGS}"
    )
    figure = Figure("attacks-network", "The network under each attack", caption, "", "")
    images = draw(lossless, figure.name)
    title = "Attacks: what signatures catch, and what they cannot"
    notes = [method, _wormhole_note(lossless), *_NOTES]
    return Findings("attacks", title, notes, [figure], tables, attachments=images)


def _try_each(lab: Lab, keys: Reader, readings: int, radio: Radio) -> dict[str, Outcome]:
    scenarios = {_NO_ATTACK: {}, **{kind: {kind: _RATE} for kind in ATTACKS}}
    outcomes = {}
    with lab.progress("lossy radio" if radio.loss else "lossless radio", len(scenarios)) as advance:
        for name, attacks in scenarios.items():
            network = Network(_SENSORS, lab.options.curve, lab.options.seed, attacks, radio=radio)
            outcomes[name] = Outcome.of(network, readings, lab, keys)
            advance(1)
    return outcomes


def _rows(outcomes: Mapping[str, Outcome]) -> list[list[Cell]]:
    return [
        [
            *(attack, outcome.network.readings_taken, len(outcome.verdicts)),
            *(outcome.reasons.total(), outcome.missing, outcome.undetected),
            len(outcome.ids_with("silent")),
        ]
        for attack, outcome in outcomes.items()
    ]


def _reasons_table(outcomes: Mapping[str, Outcome]) -> Table:
    rows: list[list[Cell]] = [
        [attack, reason, count]
        for attack, outcome in outcomes.items()
        for reason, count in outcome.reasons.most_common()
    ]
    caption = "The reasons in the verdicts, on the radio that loses nothing."
    columns = ["attack", "reason", "records"]
    return Table("attacks-reasons", "How each was caught", caption, columns, rows)


def _audit_table(radios: Mapping[str, Mapping[str, Outcome]]) -> Table:
    others = ["gap", "duplicate", "bad_records", "unknown"]
    rows: list[list[Cell]] = []
    for radio, outcomes in radios.items():
        for attack, outcome in outcomes.items():
            cut_off, silent = outcome.cut_off, outcome.ids_with("silent")
            sets = [cut_off, silent & cut_off, silent - cut_off, *map(outcome.ids_with, others)]
            rows.append([radio, attack, *map(len, sets)])
    caption = (
        "Numbers of ids. cut_off: the attacker broke their routes. found: of those, the audit "
        "calls silent. wrongly: it calls others silent. The rest are its other findings."
    )
    columns = ["radio", "attack", "cut_off", "found", "wrongly", *others]
    return Table("attacks-audit", "What the audit finds", caption, columns, rows)


def _wormhole_note(outcomes: Mapping[str, Outcome]) -> str:
    network = outcomes[WORMHOLE].network
    fates = zip(network.sensors, network.routes.fate, strict=True)
    victims = {sensor.name for sensor, fate in fates if fate}
    before, after = (outcomes[name].mean_delay(victims) for name in (_NO_ATTACK, WORMHOLE))
    return (
        f"The wormhole shows only in timing: the readings of its {len(victims)} sensors took "
        f"{after:.2f} s on average, against {before:.2f} s by their honest routes. Its owner sees "
        "all of them, and can drop them at will."
    )
