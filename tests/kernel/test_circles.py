"""The check in `make lint` that keeps Rust modules free of circles."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "kernel/circles.py"
CRATES = {
    "two files": ({"a": "use crate::b::B;", "b": "use crate::{\n    a::{self, A},\n};"}, True),
    "a path in code": ({"a": "use crate::b;", "b": "fn f() { super::a::g() }"}, True),
    "parent and child": ({"a/mod": "fn f() { b::g() }", "a/b": "use super::f;"}, True),
    "two folders": (
        {"a/x": "use crate::b::y::Y;", "a/z": "", "b/y": "", "b/w": "use crate::a::z::Z;"},
        True,
    ),
    "through a re-export": (
        {"lib": "pub use a::A;", "a": "use crate::b::B;", "b": "use crate::A;"},
        True,
    ),
    "a re-export alone": (
        {"a/mod": "pub use b::B;\npub trait T {}", "a/b": "use super::T;"},
        False,
    ),
    "comments and tests": (
        {"a": "use crate::b::B;", "b": "// crate::a::A\nmod tests {\n    use crate::a::A;\n}"},
        False,
    ),
}


@pytest.mark.parametrize(("files", "has_circle"), CRATES.values(), ids=CRATES)
def test_only_a_circle_fails(files, has_circle, tmp_path):
    for name, text in {"lib": "", **files}.items():
        path = tmp_path / f"sample/src/{name}.rs"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    ended = subprocess.run([sys.executable, SCRIPT, tmp_path], capture_output=True, text=True)
    assert (ended.returncode, "sample: " in ended.stderr) == (has_circle, has_circle)
