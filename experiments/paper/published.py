"""What the paper reports. None of this was measured by sigfleet.

Kumar, Sharma and Kadam, "Empirical Evaluation of ECC Batch Verification Algorithms of Digital
Signature in Wireless Sensor Network" (2022).
"""

from sigfleet.experiments.reporting.findings import Cell, Table
from sigfleet.experiments.trials.forms import Form

PAPER = "Kumar, Sharma, Kadam 2022"
SOURCE = "Kumar et al. 2022"
CURVES = ("P-192", "P-224", "P-256")
ONE_SIGNER, MANY_SIGNERS = "one signer", "many signers"
# The largest group that the paper recommends for all three algorithms.
GROUP_SIZE = 7

# Table VIII: the first and last group size at which an algorithm is said to pay.
CLAIMS = {
    ("a1", ONE_SIGNER): (2, 7),
    ("a1", MANY_SIGNERS): (2, 7),
    ("a2", ONE_SIGNER): (2, 7),
    ("a3", ONE_SIGNER): (6, 8),
}

# Tables V to VII: by batch size, individual verification and then N1 to N7, in milliseconds.
_NODE_TIMES = {
    "a1": {
        2: [12.05, *[1.23] * 7],
        4: [16.11, *[1.65] * 7],
        8: [20.17, *[1.81] * 7],
        16: [22.23, *[2.62] * 7],
        32: [65.73, 46.11, 428.63, 396.35, 367.12, 335.33, 292.41, 230.1],
        64: [98.73, 1245.27, 1200.16, 1128.47, 968.38, 763.72, 562.35, 396.1],
    },
    "a2": {
        2: [13.01, *[1.21] * 7],
        4: [16.20, *[1.64] * 7],
        8: [20.31, *[1.97] * 7],
        16: [22.81, *[2.98] * 7],
        32: [63.41, 48.42, 432.14, 400.12, 371.21, 339.21, 295.15, 233.1],
        64: [97.09, 1249.31, 1204.11, 1133.30, 973.11, 767.23, 566.12, 406.1],
    },
    "a3": {
        2: [12.21, *[1.10] * 7],
        4: [15.10, *[1.53] * 7],
        8: [17.13, *[1.93] * 7],
        16: [23.41, *[2.71] * 7],
        32: [64.30, 46.44, 430.23, 398.32, 369.50, 337.32, 293.01, 231.5],
        64: [97.51, 1247.12, 1202.10, 1131.82, 970.45, 765.47, 564.30, 398.7],
    },
}


def node_times() -> Table:
    # As text, so that every printed digit stays.
    rows: list[list[Cell]] = [
        [PAPER, Form.published(algorithm, GROUP_SIZE).label, size, *(f"{ms:.2f}" for ms in times)]
        for algorithm, sizes in _NODE_TIMES.items()
        for size, times in sizes.items()
    ]
    return Table(
        "nodes-paper",
        f"The paper's own Tables V to VII ({PAPER}), not measured here",
        "Milliseconds on seven machines of 20 cores at 2.3 GHz. Compare the layout, not the "
        "values: a tenfold gain on two signatures exceeds the twofold that batching can give, "
        "individual time grows eightfold for 32 times the work, and the three algorithms nearly "
        "agree at sizes where A2 costs over 100 times as much as A1.",
        ["source", "form", "batch_size", "individual", *(f"N{node}" for node in range(1, 8))],
        rows,
    )
