"""`sigfleet experiment` on real ranks. Nothing here depends on how long anything takes."""

import csv
import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from sigfleet.cli.experiment import EXPERIMENTS
from sigfleet.common.settings import GROUP_SIZES
from sigfleet.schemes.registry import SCHEMES
from tests.support.commands import SIGFLEET, Running, mpiexec, read_json, run, verify, wait_until
from tests.support.faults import faulty
from tests.support.system import program

NAMES = ["nodes", "curves", "crossover", "cluster", "invalid", "soundness", "attacks"]
SIZES = ["2", "4", "8", "16", "32", "64"]
BRIEF = ["--quick", "--repeats", "1"]

# The first test waits for every experiment to run.
pytestmark = pytest.mark.timeout(900)


def experiment(*arguments):
    return run(SIGFLEET, "experiment", *arguments)


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiments") / "new" / "folder"
    ended = experiment("all", *BRIEF, "--seed", 5, "--out", folder)
    assert ended.status == 0, ended.stderr
    return folder


@pytest.mark.parametrize("algorithm", ["a1", "a1-tuned", "a2-tuned", "a3-tuned", "lanes"])
def test_the_table_of_seven_nodes(algorithm, out):
    path = out / f"nodes-{algorithm}.csv"
    assert path.read_text().startswith("batch_size,individual,N1,N2,N3,N4,N5,N6,N7,")
    table = rows(path)[: len(SIZES)]
    assert [row["batch_size"] for row in table] == SIZES
    for row in table:
        workers = [float(time) for node in range(2, 8) if (time := row[f"N{node}"])]
        assert len(workers) == min(6, int(row["batch_size"]))
        assert min(*workers, float(row["individual"])) > 0
        assert float(row["N1"]) >= max(workers)
        assert row["fallbacks"] == "0"
    assert table[-1]["per_worker"] == "10 or 11"


@pytest.mark.parametrize("algorithm", ["a1", "a2", "a3"])
def test_a_share_is_one_equation_unless_it_is_tuned(algorithm, out):
    size = GROUP_SIZES[algorithm].default
    expected = sum(share // size + (share % size > 1) for share in [11, 11, 11, 11, 10, 10])
    table = rows(out / f"nodes-{algorithm}-tuned.csv")
    assert (table[0]["groups"], table[0]["group_sizes"]) == ("0", "1")
    assert int(table[5]["groups"]) == expected
    *_, of_32, of_64 = rows(out / f"nodes-{algorithm}.csv")
    assert (of_32["groups"], of_32["group_sizes"], of_32["arithmetic"]) == ("6", "6; 5", "textbook")
    assert (of_64["N2"] == "too large") == (algorithm != "a1")


def test_one_bad_signature_makes_one_node_fall_back(out):
    table = {(row["form"], row["batch_size"]): row for row in rows(out / "nodes-fallback.csv")}
    assert {row["bad"] for row in table.values()} == {"1"}
    assert table["A1 sound", "2"]["fell_back"] == "none"
    assert table["A2 sound", "64"]["fell_back"] == "too large"
    for row in (table["A1 sound", size] for size in SIZES[3:]):
        assert re.fullmatch("N[2-7]", row["fell_back"])
        cost = float(row["with_bad"]) - float(row["all_valid"])
        assert float(row["fallback_cost"]) == pytest.approx(cost, abs=0.01)


def test_speed_up_and_efficiency_follow_from_the_times(out):
    *borne, of_32, _ = rows(out / "nodes-a1-with-k.csv")
    assert (of_32["k=1"], of_32["speed_up"]) == ("too large", "")
    for row in [*borne, *rows(out / "nodes-a1-tuned-with-k.csv")]:
        speed_up = float(row["k=1"]) / float(row["k=7"])
        assert float(row["speed_up"]) == pytest.approx(speed_up, rel=1e-3)
        assert float(row["efficiency"]) == pytest.approx(speed_up / 7, rel=1e-3)
    nodes_at_work: dict[str, set[str]] = {}
    for row in rows(out / "nodes-samples.csv"):
        nodes_at_work.setdefault(row["workers"], set()).add(row["node"])
    assert nodes_at_work.pop("0") == {"1"}
    assert nodes_at_work == {str(k): {str(n) for n in range(2, k + 2)} for k in range(1, 7)}


def test_curves_has_the_six_figures_of_the_paper(out):
    for curve in ("p192", "p224", "p256"):
        for signers in ("one-signer", "many-signers"):
            table = rows(out / f"curves-{curve}-{signers}.csv")
            assert set(SIZES) < {row["batch_size"] for row in table}
            assert [row["batch_size"] for row in table if row["A2 sound"] != "too large"][-1] == "8"
            assert {"individual", "lanes", "A2 sound", "A2 published (unsound)"} <= set(table[0])
    for row in rows(out / "curves-samples.csv"):
        assert row["fallbacks"] == "0"
        assert (int(row["groups"]) > 0) == row["form"].startswith("A")
        assert int(row["groups"]) <= 1 or row["arithmetic"] == "tuned"


def test_crossover_stands_beside_the_claims_of_the_paper(out):
    claims = {(r["form"], r["signers"]): r["paper_claims"] for r in rows(out / "crossover.csv")}
    assert len(claims) == 12
    assert claims["A1 published (unsound)", "many signers"] == "2 to 7"
    assert claims["A3 published (unsound)", "one signer"] == "6 to 8"
    assert claims["A3 published (unsound)", "many signers"] == "none"
    batched = [row for row in rows(out / "crossover-samples.csv") if row["form"].startswith("A")]
    assert {(row["groups"], row["fallbacks"]) for row in batched} == {("1", "0"), ("16", "0")}


def test_table_viii_is_the_same_on_every_backend(out, tmp_path):
    options = ["--backend", "portable", "--algorithm", "a3", "-n", 2, "--seed", 5]
    assert experiment("crossover", *BRIEF, *options, "--out", tmp_path).status == 0
    fastest, portable = (
        [(r["pays"], r["best_gain"]) for r in rows(folder / "crossover.csv") if "A3" in r["form"]]
        for folder in (out, tmp_path)
    )
    assert fastest == portable
    assert fastest[1][0] == "2 to 7"


def test_counted_operations_collapse_as_an_independent_count_has_it(out):
    # With one signer, from a separate implementation in Python.
    expected = {"a1": [1.7, 2.8, 3.7, 3.9], "a2": [1.8, 2.8, 0.9, 0.03], "a3": [1.9, 3.4, 2.6, 0.4]}
    for algorithm, gains in expected.items():
        table = [r for r in rows(out / f"operations-{algorithm}.csv") if "unsound" in r["form"]]
        assert [float(row["gain"]) for row in table[0:7:2]] == pytest.approx(gains, rel=0.2)
        assert float(table[-1]["gain"]) < 0.5
        assert int(table[-1]["peak_bytes"]) > int(table[0]["peak_bytes"])
        assert {int(row["roots"]) > 0 for row in table} == {algorithm == "a1"}


def test_the_cluster_model_states_its_error(out):
    table = rows(out / "cluster-check.csv")
    assert len(table) == 9
    for row in table:
        error = 100 * (float(row["predicted_ms"]) / float(row["measured_ms"]) - 1)
        assert float(row["error_pct"]) == pytest.approx(error, abs=0.1)
    assert "7 nodes of 20 cores" in read_json(out / "cluster.json")["title"]


def test_only_groups_with_bad_signatures_fall_back(out):
    table = rows(out / "invalid.csv")
    assert {row["bad"] for row in table} == {"0", "5", "51", "256"}
    batched = [row for row in table if row["form"] not in ("individual", "lanes")]
    assert {row["form"] for row in batched} == {"A1 sound", "A2 sound", "A3 sound", "ECDSA*"}
    for row in batched:
        bad, fallbacks = int(row["bad"]), int(row["fallbacks"])
        assert int(row["groups"]) > 0
        assert min(1, bad) <= fallbacks <= bad, row


def test_the_published_forms_accept_every_forgery_and_no_other_form_any(out):
    table = rows(out / "soundness-curves.csv")
    assert len(table) == 3 * 5 * 9
    for row in table:
        is_fooled = "unsound" in row["form"] and row["kind"].startswith("forged")
        assert row["bad_accepted"] == (row["bad"] if is_fooled else "0"), row
        if row["form"].startswith("A"):
            is_accepted = is_fooled or row["bad"] == "0"
            assert (row["groups"], row["fallbacks"]) == ("8", "0" if is_accepted else "8"), row


@pytest.mark.parametrize("algorithm", ["a1", "a2", "a3", "ecdsa-star"])
def test_verify_refuses_the_same_forgeries(algorithm, out):
    files = [out / "soundness-records.jsonl", "--keys", out / "soundness-keys.jsonl"]
    verdicts = verify(*files, "--algorithm", algorithm, "--group-size", 2).column("verdict")
    assert (verdicts.count("invalid"), verdicts.count("valid")) == (3 * 8 * 7, 3 * 8 * 5)


def test_each_attack_is_caught_or_missing_or_undetected(out):
    columns = ("caught", "missing", "undetected")
    table = {row["attack"]: row for row in rows(out / "attacks.csv")}
    assert {name: [c for c in columns if int(row[c])] for name, row in table.items()} == {
        "none": [],
        **{name: ["caught"] for name in ("tamper", "replay", "sybil", "flood")},
        **{name: ["missing"] for name in ("blackhole", "hello-flood")},
        "wormhole": ["undetected"],
    }
    assert (table["blackhole"]["missing"], table["blackhole"]["silent_sensors"]) == ("100", "10")
    assert int(table["flood"]["records"]) == 1000 + int(table["flood"]["caught"])
    lossy = {row["attack"]: row for row in rows(out / "attacks-lossy.csv")}
    assert 0 < int(lossy["replay"]["undetected"]) < int(lossy["none"]["missing"])


def test_the_audit_finds_every_sensor_that_was_cut_off(out):
    table = rows(out / "attacks-audit.csv")
    for row in table:
        cut_off = "10" if row["attack"] in ("blackhole", "hello-flood") else "0"
        assert (row["cut_off"], row["found"], row["wrongly"]) == (cut_off, cut_off, "0")
    assert list(table[0].values()) == ["lossless", "none", *"0" * 7]


def test_merkle_signatures_have_the_published_sizes(out):
    table = rows(out / "merkle-bytes.csv")
    assert [row["bytes"] for row in table] == [row["published_bytes"] for row in table]
    assert (len(table), int(table[0]["bytes"]) - int(table[0]["base_bytes"])) == (4, 116)


def test_mklhs_sums_have_the_published_sizes(out):
    sizes = {(r["curve"], r["signers"]): r["sum_bytes"] for r in rows(out / "mklhs-sums.csv")}
    assert [sizes["BLS12-381", t] for t in "12"] == ["80", "112"]
    assert [sizes["BN-382", t] for t in "12"] == ["96", "144"]
    assert len(rows(out / "mklhs-operations.csv")) == 8


def test_printed_elgamal_accepts_forgeries_and_the_sound_form_only_honest_signatures(out):
    honest, *forged, _, with_characters = table = rows(out / "elgamal-faults.csv")
    assert {row["screening published (unsound)"] for row in [honest, *forged]} == {"2"}
    assert with_characters["screening published (unsound)"] == "0"
    assert [row["sound screening"] for row in table] == ["2"] + ["0"] * 7


def test_printed_ktp_refuses_honest_batches_and_accepts_forgeries(out):
    table = rows(out / "ktp-faults.csv")
    assert "".join(row["KTP published (unsound)"] for row in table) == "2000222"
    assert "".join(row["KTP repaired"] for row in table) == "2222000"
    published = {(r["signers"], r["form"], r["batch_size"]): r for r in rows(out / "ktp.csv")}
    assert published["many signers", "KTP individual", "4"]["published_ms"] == "34.6"
    singly, batch = (published["one signer", f"KTP {how}", "32"] for how in ("individual", "batch"))
    assert float(batch["gain"]) == pytest.approx(float(singly["ms"]) / float(batch["ms"]), rel=1e-3)


def test_every_scheme_is_compared_and_no_run_finds_its_root_cached(out):
    assert [row["scheme"] for row in rows(out / "schemes.csv")] == list(SCHEMES)
    merkle = [row for row in rows(out / "schemes-samples.csv") if "merkle" in row["step"]]
    assert {(row["signatures"], row["groups"]) for row in merkle} == {("1", "1"), ("32", "1")}


def test_a_published_form_is_never_named_without_the_word_unsound(out):
    texts = [path for path in out.iterdir() if path.suffix in (".csv", ".md", ".tex", ".html")]
    for path in texts:
        assert not re.search(r"A\d published(?! \(unsound\))", path.read_text("utf-8")), path
    assert "A1 published (unsound)" in (out / "nodes-a1-published-unsound.csv").read_text()
    assert {row["source"] for row in rows(out / "nodes-paper.csv")} == {"Kumar, Sharma, Kadam 2022"}


@pytest.mark.parametrize("name", NAMES)
def test_each_experiment_records_its_setting_and_is_in_the_report(name, out):
    stored = read_json(out / f"{name}.json")
    setting = stored["setting"]
    assert (stored["version"], setting["Seed"], setting["Ranks"]) == (1, "5", "7")
    assert setting["Hosts"] == socket.gethostname()
    assert "Open MPI" in setting["Versions"]
    assert f'<h2 id="{name}">' in (out / "report.html").read_text("utf-8")
    for figure in stored["figures"]:
        assert (out / f"{figure['name']}.png").read_bytes().startswith(b"\x89PNG")
        assert f"{figure['name']}.png" in (out / f"{name}.md").read_text("utf-8")
        assert (out / f"{figure['name']}.pdf").read_bytes().startswith(b"%PDF")
        assert f"{figure['name']}.pdf" in (out / f"{name}.tex").read_text("utf-8")


def test_the_report_needs_no_other_file(out):
    page = (out / "report.html").read_text("utf-8")
    assert re.findall(r'<h2 id="(\w+)"', page) == list(EXPERIMENTS)
    assert set(re.findall(r'src="(data:|[^"]*)', page)) == {"data:"}
    links = set(re.findall(r'href="([^#][^"]*)', page))
    assert links == {path.name for path in out.iterdir() if path.suffix not in (".html", ".jsonl")}
    if (os.cpu_count() or 1) < 7:
        assert "Oversubscribed: 7 ranks share" in page


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_experiment_has_samples(name, out):
    assert len(rows(out / f"{name}-samples.csv")) > 10


@pytest.mark.parametrize("width", [1280, 400])
def test_the_report_opens_with_its_claims_in_a_browser(width, out):
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.goto((out / "report.html").as_uri())
        claims = page.locator("#claims").bounding_box()
        assert claims["y"] + claims["height"] < (800 if width == 1280 else 2400)
        assert "did not hold" in page.locator("tr", has_text="as secure as").inner_text()
        assert not page.locator("img").first.is_visible()
        page.click("#claims a")
        assert page.locator("img").first.is_visible()
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("are_sections", [False, True])
def test_everything_can_be_set_in_two_columns(are_sections, out, tmp_path):
    folder = shutil.copytree(out, tmp_path / "paper")
    names = [path.stem for path in out.glob("*.tex") if (path.stem in EXPERIMENTS) == are_sections]
    body = "".join(f"\\input{{{name}}}\\clearpage\n" for name in names)
    (folder / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
        rf"\begin{{document}}{body}\end{{document}}"
    )
    ended = run(program("pdflatex"), "-interaction=nonstopmode", "paper", cwd=folder)
    faults = re.findall(
        r"^(?:!|Overfull|.*Float too large).*", ended.stdout.decode("latin-1"), re.M
    )
    assert (ended.status, faults) == (0, [])
    fonts = run(program("pdffonts"), folder / "paper.pdf").stdout.decode()
    assert ("Type 3" in fonts, "TrueType" in fonts) == (False, are_sections)


def test_a_node_table_has_the_nine_columns_of_the_paper(out):
    assert r"\begin{table}" in (text := (out / "nodes-a1.tex").read_text())
    assert r"\begin{tabular}{rrrrrrrrr}" in text


def test_under_mpirun_and_then_with_a_hostfile_into_one_report(tmp_path):
    out = tmp_path / "out"
    command = [SIGFLEET, "experiment", "nodes", *BRIEF, "--group-size", 3, "--out", out]
    ended = run(*mpiexec(3, tmp_path), *command, "--backend", "portable")
    assert ended.status == 0, ended.stderr
    assert (out / "nodes-a3.csv").read_text().startswith("batch_size,individual,N1,N2,N3,N1_")
    assert rows(out / "nodes-a3.csv")[-1]["groups"] == "22"
    assert [row["backend"] for row in rows(out / "nodes-ranks.csv")] == ["portable"] * 3

    (hostfile := tmp_path / "hosts").write_text("localhost slots=2\n")
    ended = experiment("soundness", *BRIEF, "-n", 2, "--hostfile", hostfile, "--out", out)
    assert ended.status == 0, ended.stderr
    page = (out / "report.html").read_text("utf-8")
    assert re.findall(r'<h2 id="(\w+)"', page) == ["nodes", "soundness"]


def test_another_version_is_refused_by_name(tmp_path):
    command = [SIGFLEET, "experiment", "soundness", "-n", 2, "--out", tmp_path]
    assert "has sigfleet 0.0.1, but this is" in run(*command, env=faulty(version="1:0.0.1")).error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tables"], "'tables' is not one of"),
        (["nodes", "-n", "1"], "'1' is not a whole number from 2"),
        (["nodes", "--backend", "reference"], "'reference' is not one of"),
        (["nodes", "--group-size", "9"], "the group size of a2 must be"),
        (["nodes", "--curve", "P-255"], "curve 'P-255' is not one of"),
        (["nodes", "--hostfile", "absent"], "cannot read the hostfile absent"),
        (["nodes", "--hostfile", "file"], "offers no slot"),
        (["nodes", "--algorithm", "a4"], "'a4' is not one of"),
        (["nodes", "--algorithm", "file:check"], "file has no function 'check'"),
        (["nodes", "--algorithm", "absent.py:check"], "cannot read absent.py"),
        (["nodes", "--batch-sizes", "4,x"], "'x' is not a whole number"),
        (["nodes", "--keys", "file"], "need --records"),
        (["curves", "--bad", "0.1"], "--bad is for nodes, not for curves"),
        (["nodes", "--out", "file"], "cannot write in file"),
    ],
)
def test_bad_usage_is_one_line_and_writes_nothing(arguments, cause, tmp_path):
    (tmp_path / "file").write_text("# localhost\n")
    assert cause in run(SIGFLEET, "experiment", "--out", "out", *arguments, cwd=tmp_path).error
    assert not (tmp_path / "out").exists()


def test_a_flag_that_an_experiment_ignores_gets_a_note(tmp_path):
    ended = experiment("mklhs", *BRIEF, "--signers", 2, "--out", tmp_path)
    assert ended.status == 0, ended.stderr
    assert "sigfleet: --signers has no effect except in nodes, cluster, invalid\n" in ended.stderr


@pytest.mark.parametrize(
    ("victim", "cause"), [(None, "stopped by SIGINT"), (1, "the cluster was lost")]
)
def test_a_run_that_is_cut_short_leaves_no_process(victim, cause, tmp_path):
    command = [SIGFLEET, "experiment", "all", "-n", 3, "--repeats", 1000, "--out", tmp_path]
    with Running(command) as running:
        wait_until(lambda: len(running.ranks()) == 3, "the ranks have started")
        if victim is None:
            running.process.send_signal(signal.SIGINT)
        else:
            # Before that, a loss is a failed start, which is tried again.
            wait_until(lambda: "nodes: 3 nodes" in running.stderr_so_far(), "the trials have begun")
            running.ranks()[victim].kill()
        ended = running.end()
    assert ended.status == 2
    assert re.match(f"sigfleet: {cause}", ended.stderr.splitlines()[-1])
    assert not (tmp_path / "report.html").exists()


def test_a_worker_that_freezes_during_the_trials_voids_their_times(tmp_path):
    command = [SIGFLEET, "experiment", "nodes", "-n", 3, "--repeats", 1000, "--out", tmp_path]
    with Running(command) as running:
        wait_until(lambda: "nodes: 3 nodes" in running.stderr_so_far(), "the trials have begun")
        running.ranks()[1].suspend()
        ended = running.end()
    assert ended.status == 2
    assert "worker_frozen: rank 1" in ended.stderr.splitlines()[-1]
    assert not list(tmp_path.iterdir())
