"""Measures one case on DBOS and PostgreSQL, and prints its samples as JSON. bench.py starts it in a
network namespace that has loopback alone."""

import json
import sys
import time
from pathlib import Path

from dbos import DBOS

import cases
from local_cluster import running_postgres
from samples import use_loopback_alone

STEPS = 1000
SAMPLES = 3


def add_one(total: int) -> int:
    return total + 1


step = DBOS.step()(add_one)


def count_to(end: int) -> int:
    total = 0
    while total < end:
        total = step(total)
    return total


workflow = DBOS.workflow()(count_to)


def rate_of(workflows: int) -> float:
    """Of stored steps, in that many workflows at once."""
    each = STEPS // workflows
    start = time.perf_counter()
    started = [DBOS.start_workflow(workflow, each) for _ in range(workflows)]
    if any(handle.get_result() != each for handle in started):
        raise RuntimeError("a workflow gave a wrong result")
    return STEPS / (time.perf_counter() - start)


def main(case: str, scratch: Path) -> None:
    use_loopback_alone(cases.DBOS)
    with running_postgres(scratch.parent) as url:
        DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
        DBOS.launch()
        rate_of(1)
        # It is given whichever number of workflows suits it best.
        counts = (1,) if case == "stored_serial" else (1, 4, 20)
        rates = [max(map(rate_of, counts)) for _ in range(SAMPLES)]
        DBOS.destroy()
    json.dump({cases.DBOS: {case: rates}}, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
