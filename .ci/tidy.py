"""Runs clang-tidy on every source of a build. Most of its time goes to the system's headers,
so the files of one folder and target are checked as one unit. A unit that has passed is not
checked again until something that it reads has changed.

Given files as well, it checks those sources alone, and for each header the smallest source that
includes it."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

# Debian's default one also searches the system's headers, which takes twice as long.
TIDY = "clang-tidy-22"
USING = re.compile(r"^using [\w:]+::(\w+);", re.MULTILINE)
INCLUDE = re.compile(r'^#\s*include [<"](.+?)[>"]', re.MULTILINE)
INCLUDE_ROOTS = ["libruntime/include", "libruntime/src", "apps/examples", "test"]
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


@cache
def digest_of(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).digest()


@cache
def tool_version() -> bytes:
    return subprocess.check_output([TIDY, "--version"])


def files_read(command: str, source: Path) -> list[Path]:
    """As the compiler has them. Empty if it fails, which clang-tidy will explain."""
    done = subprocess.run([*shlex.split(command), "-M", source], capture_output=True, text=True)
    return [Path(each) for each in shlex.split(done.stdout.replace("\\\n", " "))[1:]]


def write_unit(build: Path, command: str, sources: list[Path]) -> Path:
    folder = build / "tidy" / hashlib.sha256(f"{command}{sources}".encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    unit = folder / "unit.cpp"
    notice = "// NOLINT(bugprone-suspicious-include)"
    unit.write_text("".join(f'#include "{each}" {notice}\n' for each in sources))
    entry = {"directory": str(build), "file": str(unit), "command": f'{command} -c "{unit}"'}
    (folder / "compile_commands.json").write_text(json.dumps([entry]))
    return unit


def check(build: Path, command: str, sources: list[Path]) -> bool:
    unit = write_unit(build, command, sources)
    inputs = [*files_read(command, unit), Path(".clang-tidy"), Path(__file__)]
    state = hashlib.sha256(tool_version() + b"".join(map(digest_of, inputs))).hexdigest()
    record = unit.with_name("passed")
    if record.exists() and record.read_text() == state:
        return True
    results = [tidy(unit.parent, unit)] if len(sources) > 1 else []
    # Two files' private names may clash.
    if not results or "[clang-diagnostic-error]" in results[0][1]:
        if results:
            print(f"tidy: the files of {sources[0].parent.name} do not compile as one", flush=True)
        results = [tidy(build, each) for each in sources]
    print("".join(text for _, text in results), end="", flush=True)
    passed = all(each for each, _ in results)
    if passed:
        record.write_text(state)
    return passed


def sources_for(changed: set[Path], sources: list[Path]) -> set[Path]:
    @cache
    def reaches(file: Path) -> frozenset[Path]:
        names = INCLUDE.findall(file.read_text())
        roots = [file.parent, *(Path(each).resolve() for each in INCLUDE_ROOTS)]
        headers = {root / name for name in names for root in roots if (root / name).is_file()}
        return frozenset({file}).union(*map(reaches, headers))

    chosen = changed.intersection(sources)
    for header in sorted(changed - chosen):
        users = [each for each in sources if header in reaches(each)]
        if users and chosen.isdisjoint(users):
            chosen.add(min(users, key=lambda each: len(reaches(each))))
    return chosen


def main() -> int:
    build, *changed = (Path(each).resolve() for each in sys.argv[1:])
    entries = json.loads((build / "compile_commands.json").read_text())
    sources = [Path(entry["file"]) for entry in entries]
    chosen = sources_for(set(changed), sources) if changed else set(sources)
    units: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for source, entry in zip(sources, entries, strict=True):
        if source in chosen:
            group = source if "int main(" in source.read_text() else source.parent
            units[group, entry["command"].split(" -o ")[0]].append(source)
    # The largest first, so that the cores finish together.
    order = sorted(units.items(), key=lambda item: -sum(each.stat().st_size for each in item[1]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        checks = [pool.submit(check, build, command, files) for (_, command), files in order]
        passed = [uses_its_declarations(each) for each in sorted(chosen)]
        return 0 if all(passed + [each.result() for each in checks]) else 1


if __name__ == "__main__":
    sys.exit(main())
