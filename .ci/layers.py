"""Checks that each part of the runtime includes only the rows above its own in
docs/developing.md, and that only actors' files reach CAF."""

import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

ROWS = re.compile(r"only the rows above its own:\s+```\n(.*?)```", re.DOTALL)
INCLUDE = re.compile(r'^#\s*include [<"](.+?)[>"]', re.MULTILINE)


def rows_of_parts(root: Path) -> dict[str, int]:
    found = ROWS.search((root / "docs/developing.md").read_text())
    lines = found[1].splitlines() if found else []
    return {part: row for row, line in enumerate(lines) for part in line.split()}


def findings(root: Path) -> Iterator[str]:
    private, rows = root / "libruntime/src", rows_of_parts(root)

    def included(file: Path) -> list[str]:
        return INCLUDE.findall(file.read_text())

    @cache
    def reaches_caf(file: Path) -> bool:
        return any(
            name.startswith("caf/") or ((private / name).is_file() and reaches_caf(private / name))
            for name in included(file)
        )

    for folder in sorted(private.iterdir()):
        if folder.name not in rows:
            yield f"docs/developing.md: no row has the part {folder.name}"
    for file in sorted(root.glob("libruntime/**/*.[ch]pp")):
        part = file.relative_to(private).parts[0] if file.is_relative_to(private) else None
        for name in included(file):
            other = name.partition("/")[0]
            if part is None and (other == "caf" or other in rows):
                yield f"{file.relative_to(root)}: a public header includes {name}"
            elif part in rows and other in rows and other != part and rows[other] >= rows[part]:
                yield f"{file.relative_to(root)}: {name} is not in a row above {part}"
    for top in "libruntime", "apps", "test":
        for file in sorted(root.glob(f"{top}/**/*.cpp")):
            if reaches_caf(file) and not file.name.endswith("_actor.cpp"):
                yield f"{file.relative_to(root)}: includes CAF, but is no *_actor.cpp"


if __name__ == "__main__":
    sys.exit("\n".join(findings(Path(__file__).resolve().parents[1])) or None)
