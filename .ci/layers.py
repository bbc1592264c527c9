"""Checks that the runtime's folders include only the rows above their own in docs/developing.md,
that the state machines' classes call only downwards, and which files reach CAF."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PRIVATE = ROOT / "libruntime/src"
ROWS = re.compile(r"only the rows above its own[^`]*```\n(.*?)```", re.DOTALL)
INCLUDE = re.compile(r'^#\s*include [<"](.+?)[>"]', re.MULTILINE)
WITHOUT_CYCLES = ("lineage", "scheduler", "worker", "head", "durable", "data")
# The headers that CAF's manual tells its users to include.
CAF_MANUAL = re.compile(
    r"caf/(actor_system_config|allowed_unsafe_message_type|io/typed_broker|meta/type_name|send"
    r"|typed_actor|typed_event_based_actor)\.hpp"
)


@cache
def included(file: Path) -> list[str]:
    return INCLUDE.findall(file.read_text())


def sources(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.[ch]pp"))


def out_of_order(parent: Path, table: str) -> Iterator[str]:
    """The files of `parent` itself come after every row."""
    rows = {name: row for row, line in enumerate(table.splitlines()) for name in line.split()}

    def row_of(file: Path) -> int:
        return rows.get(file.relative_to(parent).parts[0], len(rows))

    for folder in sorted(each for each in parent.iterdir() if each.is_dir()):
        if folder.name not in rows:
            yield f"docs/developing.md: no row has {folder.relative_to(PRIVATE)}"
        for file in sources(folder):
            for other in (PRIVATE / name for name in included(file)):
                beside = other.is_relative_to(parent) and not other.is_relative_to(folder)
                if beside and other.is_file() and row_of(other) >= row_of(file):
                    yield f"{file.relative_to(ROOT)}: {other.name} is not in a row above its own"


def cycles(part: str) -> Iterator[str]:
    """A header and the source file of the same name count as one."""
    uses: dict[str, set[str]] = defaultdict(set)
    for file in sources(PRIVATE / part):
        own = str(file.relative_to(PRIVATE).with_suffix(""))
        uses[own] |= {name.removesuffix(".hpp") for name in included(file)} - {own}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as found:
        yield "these include each other: " + ", ".join(found.args[1][1:])


@cache
def reaches_caf(file: Path) -> bool:
    return any(
        name.startswith("caf/") or ((PRIVATE / name).is_file() and reaches_caf(PRIVATE / name))
        for name in included(file)
    )


def misplaced_includes(file: Path) -> Iterator[str]:
    public = file.is_relative_to(ROOT / "libruntime/include")
    for name in included(file):
        is_caf = name.startswith("caf/")
        if public and (is_caf or (PRIVATE / name).is_file()):
            yield f"a public header includes {name}"
        elif is_caf and file.parent.name != "caf_internals" and not CAF_MANUAL.fullmatch(name):
            yield f"{name} belongs in net/caf_internals"
    if file.suffix == ".cpp" and reaches_caf(file) and not file.name.endswith("_actor.cpp"):
        yield "includes CAF, but is no *_actor.cpp"


def findings() -> Iterator[str]:
    tables = ROWS.findall((ROOT / "docs/developing.md").read_text())
    for parent, table in zip((PRIVATE, PRIVATE / "lineage"), tables, strict=True):
        yield from out_of_order(parent, table)
    for part in WITHOUT_CYCLES:
        yield from cycles(part)
    for top in "libruntime", "apps", "test":
        # The benchmark's peers are other systems' programs.
        for file in (each for each in sources(ROOT / top) if each.parent.name != "peers"):
            yield from (f"{file.relative_to(ROOT)}: {each}" for each in misplaced_includes(file))


if __name__ == "__main__":
    sys.exit("\n".join(findings()) or None)
