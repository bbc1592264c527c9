"""Runs clang-tidy on every source of a build. Most of its time goes to the system's headers,
so the files of one folder and target are checked as one unit."""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Debian's default one also searches the system's headers, which takes twice as long.
TIDY = "clang-tidy-22"
USING = re.compile(r"^using [\w:]+::(\w+);", re.MULTILINE)
NO_CODE = re.compile(r'"(?:\\.|[^"\\\n])*"|//.*')


def uses_its_declarations(source: Path) -> bool:
    """clang-tidy finds an unused using-declaration only in a unit's main file."""
    code = NO_CODE.sub("", source.read_text())
    unused = [
        name for name in USING.findall(code) if not re.search(rf"(?<![\w.])(?<!::){name}\b", code)
    ]
    for name in unused:
        print(f"{source}: error: using-declaration '{name}' is unused", flush=True)
    return not unused


def tidy(database: Path, source: Path) -> tuple[bool, str]:
    done = subprocess.run(
        [TIDY, "-p", database, "--quiet", "--config-file=.clang-tidy", source],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return done.returncode == 0, re.sub(r"(?m)^\d+ warnings? generated.*\n", "", done.stdout)


def check(build: Path, number: int, command: str, sources: list[Path]) -> bool:
    results = []
    if len(sources) > 1:
        folder = build / "tidy" / str(number)
        folder.mkdir(parents=True, exist_ok=True)
        unit = folder / "unit.cpp"
        notice = "// NOLINT(bugprone-suspicious-include)"
        unit.write_text("".join(f'#include "{each}" {notice}\n' for each in sources))
        entry = {"directory": str(build), "file": str(unit), "command": f'{command} -c "{unit}"'}
        (folder / "compile_commands.json").write_text(json.dumps([entry]))
        results = [tidy(folder, unit)]
    # Two files' private names may clash.
    if not results or "[clang-diagnostic-error]" in results[0][1]:
        if results:
            print(f"tidy: the files of {sources[0].parent.name} do not compile as one", flush=True)
        results = [tidy(build, each) for each in sources]
    print("".join(text for _, text in results), end="", flush=True)
    return all(passed for passed, _ in results)


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    units: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        alone = "int main(" in source.read_text()
        units[source if alone else source.parent, entry["command"].split(" -o ")[0]].append(source)
    # The largest first, so that the cores finish together.
    order = sorted(units.items(), key=lambda item: -sum(each.stat().st_size for each in item[1]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        checks = [
            pool.submit(check, build, number, command, sources)
            for number, ((_, command), sources) in enumerate(order)
        ]
        passed = [uses_its_declarations(each) for sources in units.values() for each in sources]
        return 0 if all(passed + [each.result() for each in checks]) else 1


if __name__ == "__main__":
    sys.exit(main())
