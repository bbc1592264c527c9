"""Measures one case on the C++ library that is its peer, and prints its samples as JSON. bench.py
starts it in a network namespace that has loopback alone."""

import json
import os
import sys
from pathlib import Path

from cases import CAF, TBB
from samples import gather, run, use_loopback_alone

PEERS = Path(__file__).resolve().parent / "peers"
PROGRAMS = {"savina": (CAF, "caf_savina", "caf_core"), "stencil": (TBB, "tbb_stencil", "tbb")}


def main(case: str, scratch: Path) -> None:
    system, name, library = PROGRAMS[case]
    use_loopback_alone(system)
    program = scratch / name
    if not program.exists():
        source = PEERS / f"{name}.cpp"
        run(["g++", "-std=c++20", "-O2", source, "-o", program, f"-l{library}"], os.environ)
    json.dump({system: gather([program], os.environ)}, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
