"""Measures one case on Open MPI, and prints its samples as JSON. bench.py starts it in a network
namespace that has loopback alone."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from cases import MPI
from samples import Samples, gather, run, use_loopback_alone

PEERS = Path(__file__).resolve().parent / "peers"
# It chooses its own transport, which on one host is shared memory, and yields if it lacks cores.
SETTINGS = {"oob_tcp_if_include": "lo", "plm": "isolated"}
RANKS = {"barrier": 16, "all_reduce": 2, "stencil": len(os.sched_getaffinity(0))}


def measure(source: str, ranks: int) -> Samples:
    env = os.environ | {f"OMPI_MCA_{name}": value for name, value in SETTINGS.items()}
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "program"
        run(["mpicc", "-O2", PEERS / source, "-o", program], env)
        launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(ranks)]
        launch += ["--host", f"localhost:{len(os.sched_getaffinity(0))}"]
        return gather([*launch, program], env)


def main(case: str) -> None:
    use_loopback_alone("Open MPI")
    if not (shutil.which("mpicc") and shutil.which("mpirun")):
        sys.exit("it is not installed")
    json.dump({MPI: measure(f"mpi_{case}.c", RANKS[case])}, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
