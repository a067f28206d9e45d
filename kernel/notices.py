"""Prints THIRD-PARTY-NOTICES: the licences of the crates that are compiled into the kernel."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

HEAD = """\
sigfleet's compiled kernel (sigfleet/_kernel.abi3.so) contains the Rust crates named below. Where a
crate offers a choice of licences, the one printed is the one that sigfleet takes. It also contains
parts of Rust's standard library, Copyright (c) The Rust Project Contributors, under MIT terms.

Renew this file with: make notices"""
# A crate under any other licence needs a decision, not just a notice.
PERMISSIVE = {"MIT", "ISC", "Apache-2.0", "Zlib", "BlueOak-1.0.0", "Unicode-3.0"}
TARGETS = ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"]
LINKED = [
    *("--package", "sigfleet-kernel", "--edges", "normal,no-proc-macro"),
    *(f"--target={target}" for target in TARGETS),
]


def cargo(*arguments: str) -> str:
    command = ["cargo", *arguments, "--locked", "--quiet"]
    return subprocess.check_output(command, cwd=Path(__file__).parent, text=True)


def licence_of(crate: dict[str, str]) -> str:
    terms = (term.strip("()") for term in crate["license"].split(" AND "))
    if not all(PERMISSIVE & set(re.split(" OR |/", term)) for term in terms):
        raise SystemExit(f"{crate['name']} is under {crate['license']}")
    files = sorted(Path(crate["manifest_path"]).parent.rglob("LICENSE*"))
    preferred = [file for file in files if re.search("MIT|UNICODE", file.name)]
    if not (chosen := preferred if preferred and "MIT" in crate["license"] else files):
        return f"Under {crate['license']}. Its package has no notice of its own."
    return "\n\n".join(file.read_text().strip() for file in chosen)


def notices() -> str:
    tree = cargo("tree", *LINKED, "--prefix", "none")
    linked = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    crates_by_text = defaultdict(set)
    platforms = [f"--filter-platform={target}" for target in TARGETS]
    for crate in json.loads(cargo("metadata", "--format-version", "1", *platforms))["packages"]:
        if crate["source"] and (crate["name"], crate["version"]) in linked:
            crates_by_text[licence_of(crate)].add(crate["name"])
    parts = sorted(
        f"{', '.join(sorted(names))}\n\n{text}" for text, names in crates_by_text.items()
    )
    return f"\n\n{'=' * 80}\n".join([HEAD, *parts])


if __name__ == "__main__":
    print(notices())
