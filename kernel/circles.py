"""Fails if the modules of a Rust crate import each other in a circle.

Within each folder, its files (mod.rs among them) and its subfolders must have an order in which
imports only point down. A re-exported name counts where it is defined. Tests may import anything.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# The path of a module or an item, from its crate's root.
Name = tuple[str, ...]

NOT_CODE = re.compile(r'//[^\n]*|\'\\?"\'|"(?:\\.|[^"\\])*"|^mod tests \{.*?^\}', re.M | re.S)
USE = re.compile(r"(pub(?:\(\w+\))? )?\buse ([^;]+);")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")
INNERMOST_GROUP = re.compile(r"([\w:]*)\{([^{}]*)\}")


class Crate:
    """The modules under one `src` folder, and the names that each uses or re-exports."""

    def __init__(self, source: Path) -> None:
        self.uses: dict[Name, list[Name]] = {}
        self.exports: dict[Name, Name] = {}
        for file in sorted(source.rglob("*.rs")):
            parts = file.relative_to(source).with_suffix("").parts
            if not {"tests", "testing"} & set(parts):
                module = parts[:-1] if parts[-1] in ("mod", "lib") else parts
                self._read(module, NOT_CODE.sub("", file.read_text()))

    def _read(self, module: Name, text: str) -> None:
        code = USE.sub("", text)
        self.uses[module] = [absolute(module, path) for path in PATH.findall(code)]
        for is_public, tree in USE.findall(text):
            for path in paths_in(tree):
                name = absolute(module, path)
                if is_public:
                    self.exports[(*module, name[-1])] = name
                if not is_public or re.search(rf"\b{re.escape(name[-1])}\b", code):
                    self.uses[module].append(name)

    def home(self, name: Name) -> Name:
        """The module that defines a name. For another crate, it is the one that uses it."""
        module = next(name[:end] for end in range(len(name), -1, -1) if name[:end] in self.uses)
        source = self.exports.get(name[: len(module) + 1], name)
        return module if source == name else self.home(source)

    def circles(self) -> Iterator[str]:
        folders: dict[Name, dict[Name, set[Name]]] = defaultdict(lambda: defaultdict(set))
        for module, names in self.uses.items():
            for other in {self.home(name) for name in names} - {module}:
                depth = next(
                    at for at in range(len(module) + 1) if module[: at + 1] != other[: at + 1]
                )
                folders[module[:depth]][module[: depth + 1]].add(other[: depth + 1])
        for imports in folders.values():
            try:
                TopologicalSorter(imports).prepare()
            except CycleError as error:
                yield " -> ".join("::".join(each) or "crate" for each in reversed(error.args[1]))


def paths_in(tree: str) -> list[str]:
    """Expands the braces of a `use`: `a::{b, c}` gives `a::b` and `a::c`."""
    tree = re.sub(r"\s+as \w+|\s", "", tree)
    while "{" in tree:
        tree = INNERMOST_GROUP.sub(
            lambda group: ",".join(group[1] + item for item in group[2].split(",") if item), tree
        )
    return tree.split(",")


def absolute(module: Name, path: str) -> Name:
    name = module
    for step in path.split("::"):
        name = {"crate": (), "super": name[:-1], "self": name}.get(step, (*name, step))
    return name


if __name__ == "__main__":
    kernel = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    found = [
        f"{source.parent.name}: {circle}"
        for source in sorted(kernel.glob("*/src"))
        for circle in Crate(source).circles()
    ]
    sys.exit("\n".join(["Rust modules import each other:", *found]) if found else 0)
