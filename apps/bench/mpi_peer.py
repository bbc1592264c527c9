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
COMMON = {"pml": "ob1", "oob_tcp_if_include": "lo", "plm": "isolated"}
# For more ranks than cores.
YIELDING_TCP = {"btl": "tcp,self", "btl_tcp_if_include": "lo", "mpi_yield_when_idle": "1"}
SHARED_MEMORY = {"btl": "vader,self", "mpi_yield_when_idle": "0"}


def measure(source: str, ranks: int, settings: dict[str, str]) -> Samples:
    env = os.environ | {f"OMPI_MCA_{name}": value for name, value in (COMMON | settings).items()}
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "program"
        run(["mpicc", "-O2", PEERS / source, "-o", program], env)
        launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(ranks)]
        return gather([*launch, program], env)


def main(case: str) -> None:
    use_loopback_alone("Open MPI")
    if not (shutil.which("mpicc") and shutil.which("mpirun")):
        sys.exit("it is not installed")
    if case == "barrier":
        samples = measure("mpi_barrier.c", 16, YIELDING_TCP)
    else:
        samples = measure("mpi_stencil.c", len(os.sched_getaffinity(0)), SHARED_MEMORY)
    json.dump({MPI: samples}, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
