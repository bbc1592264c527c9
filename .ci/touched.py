"""Picks the tests for `./run check`, given a build and the files that have changed. It prints the
targets to build on one line, and a pattern of the tests' names on the next."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ALWAYS = [r"unit\..*", r"sim\.short"]

# The suites that try each part hardest. Nearly every one runs most of the runtime, and CI runs all.
SUITES = {
    r"libruntime/.*(data|dispatcher)": "data data_cluster readers",
    r"libruntime/.*(gang|slots|allocation)": "gangs slots",
    r"libruntime/.*coordination": "coordination",
    r"libruntime/.*supervis": "supervision",
    r"libruntime/include/": "tasks values package.compile_errors docs.manual",
    r"libruntime/src/api/": "tasks helpers errors",
    r"libruntime/src/config/": "program",
    r"libruntime/src/(core|protocol)/": "tasks errors",
    r"libruntime/src/dashboard/": "dashboard.pages",
    r"libruntime/src/head/": "head detached",
    r"libruntime/src/(history|observe)/": "history",
    r"libruntime/src/lineage/": "recovery lineage",
    r"libruntime/src/net/": "strangers joining",
    r"libruntime/src/node/": "drivers process",
    r"libruntime/src/scheduler/": "resources crashes",
    r"libruntime/src/store/": "objects store",
    r"libruntime/src/worker/": "actors recovery process",
    r"libruntime/cmake/|.*CMakeLists": "package.install",
    r"apps/troupe/launch": "launch",
    r"apps/troupe/|config/": "program",
    r"apps/examples/": "examples",
    r"docker/|test/deploy/compose": "deploy.compose",
    r"test/deploy/ssh": "deploy.ssh",
    r"docs/|README|CHANGELOG|test/docs/": "docs.manual",
    r"test/package/": "package.install package.compile_errors",
    r"test/dashboard/": "dashboard.pages",
    r"test/sim/": "sim.seeds",
}


def suites_for(path: str) -> Iterator[str]:
    for pattern, suites in SUITES.items():
        if re.match(pattern, path):
            yield from (each if "." in each else f"cluster.{each}" for each in suites.split())
    # A suite's own file, or a program or header beside it that the suite names.
    file = Path(path)
    if file.parent == Path("test/cluster"):
        for suite in file.parent.glob("*_test.cpp"):
            if suite == file or re.search(rf"[/_\"]{file.stem}[.\"]", suite.read_text()):
                yield "cluster." + suite.stem.removesuffix("_test")


def main() -> int:
    build, *changed = sys.argv[1:]
    chosen = {each for path in changed for each in suites_for(path)}
    listing = subprocess.check_output(["ctest", "--test-dir", build, "--show-only=json-v1"])
    known = {each["name"] for each in json.loads(listing)["tests"]}
    own = {"cluster." + Path(path).stem.removesuffix("_test") for path in changed}
    if unknown := chosen - known - own:
        print(f"touched: there is no suite {', '.join(sorted(unknown))}", file=sys.stderr)
        return 1
    targets = {"unit_tests", "simulate"}
    for each in chosen:
        if each.startswith("sim."):
            targets.add("sim_tests")
        elif each not in ("docs.manual", "package.compile_errors"):
            targets.add("cluster_tests")
    print(*sorted(targets))
    print("^(" + "|".join(ALWAYS + [re.escape(each) for each in sorted(chosen)]) + ")$")
    return 0


if __name__ == "__main__":
    sys.exit(main())
