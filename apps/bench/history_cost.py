"""Measures what a job's history costs its throughput, by running with and without it in turn."""

import sys
from collections.abc import Mapping
from pathlib import Path
from statistics import median

from cases import CASES
from local_cluster import plain_environment, running_cluster
from report import figure, table
from samples import gather_in_turn

ROUNDS = 4
LEAST_SHARE = 0.9


def row(programs: Path, name: str, env: Mapping[str, str]) -> list[str]:
    print(f"measuring {name}, with and without history", file=sys.stderr)
    kept: list[float] = []
    bare: list[float] = []
    sides = [(kept, env), (bare, {**env, "TROUPE_HISTORY": "0"})]
    for _ in range(ROUNDS):
        found = gather_in_turn([programs / "troupe_bench", name], [each for _, each in sides])
        for (rates, _), more in zip(sides, found, strict=True):
            rates += more
        sides.reverse()
    # The machine's speed drifts by more than history costs, but little between two neighbours.
    share = median(one / other for one, other in zip(kept, bare, strict=True))
    title = next(each.title for each in CASES if each.name == name)
    verdict = f"{share:.0%}" + (" **missed**" if share < LEAST_SHARE else "")
    return [title, figure(kept, "/s"), figure(bare, "/s"), verdict]


def history_table(programs: Path) -> str:
    rows = [["Case", "By default", "With no history", "Share kept"]]
    for name in "tasks_together", "chain", "calls_together", "small_put", "actors":
        rows.append(row(programs, name, plain_environment()))
    with running_cluster(programs, 2) as env:
        rows += [row(programs, name, env) for name in ("tasks_remote", "calls_remote")]
    return table(rows)


if __name__ == "__main__":
    print(history_table(Path(sys.argv[1])))
