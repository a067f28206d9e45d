"""Tries the same forgeries on ElGamal screening as printed and on the sound scheme."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random

from sigfleet.experiments.reporting.findings import Cell, Table
from sigfleet.experiments.schemes import elgamal_printed as printed
from sigfleet.experiments.schemes.elgamal_printed import Forgery, Signed, Textbook
from sigfleet.experiments.trials.forms import UNSOUND
from sigfleet.schemes.elgamal.signatures import scheme

PRINTED, SOUND = f"screening {UNSOUND}", "sound screening"
FORGED_PAIR = "a pair made from the public key"
_SCHEME = scheme()


def faults_table(trials: int, rng: Random) -> Table:
    book = Textbook.printed()

    def with_multipliers(group: Sequence[Signed]) -> bool:
        return book.screens(group, [rng.getrandbits(128) for _ in group])

    def with_characters(group: Sequence[Signed]) -> bool:
        return all(map(book.characters_agree, group)) and with_multipliers(group)

    cases: list[tuple[str, Forgery, str, Callable[[Sequence[Signed]], bool]]] = [
        ("honest signatures", printed.honest, "", book.screens),
        ("two messages swapped", printed.swapped, "", book.screens),
        (FORGED_PAIR, printed.from_public_key, "", book.screens),
        ("q added to each s", printed.shifted_by_q, "", book.screens),
        ("moved to another message", printed.oversized_r, "no check of r < p", book.screens),
        ("made from nothing", printed.for_generator_two, "g = 2", replace(book, g=2).screens),
        ("an error of -1", printed.off_by_minus_one, "multipliers", with_multipliers),
        ("an error of -1", printed.off_by_minus_one, "multipliers, characters", with_characters),
    ]
    rows: list[list[Cell]] = []
    for name, forge, variation, accepts in cases:
        unsound = sum(accepts(forge(book, rng)) for _ in range(trials))
        groups = (forge(Textbook.like_sound(), rng) for _ in range(trials))
        outcomes = (_SCHEME.verify([each.as_claim() for each in group]) for group in groups)
        sound = sum(all(result is True for result in each.results) for each in outcomes)
        rows.append([name, variation, trials, unsound, sound])
    caption = (
        "Groups accepted. Each forgery is made anew for each form's own numbers. The variation "
        "applies to the published form: characters is a check of Legendre symbols."
    )
    columns = ["signatures", "variation", "trials", PRINTED, SOUND]
    return Table("elgamal-faults", "Forgeries", caption, columns, rows)
