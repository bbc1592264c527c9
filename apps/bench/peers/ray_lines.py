"""The corpus's lines through Ray Data, in capitals and in batches. Prints GiB a second."""

import os
import sys
import time
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.compute
import ray

# A quarter of the corpus, which is enough for its start-up not to count.
FILES = 8
SAMPLES = 3


def in_capitals(table: Any) -> Any:
    return pyarrow.table({"text": pyarrow.compute.ascii_upper(table["text"])})


def read_bytes(files: list[Path]) -> int:
    lines = ray.data.read_text([str(each) for each in files])
    mapped = lines.map_batches(in_capitals, batch_format="pyarrow", batch_size=None)
    return sum(
        pyarrow.compute.sum(pyarrow.compute.binary_length(batch["text"])).as_py() + len(batch)
        for batch in mapped.iter_batches(batch_size=1024, batch_format="pyarrow")
    )


def main(address: str) -> None:
    ray.init(address=address, _node_ip_address="127.0.0.1")
    ray.data.DataContext.get_current().enable_progress_bars = False
    files = sorted(Path(os.environ["CORPUS"]).iterdir())[:FILES]
    size = sum(each.stat().st_size for each in files)
    read_bytes(files[:2])  # Warms the workers.
    for _ in range(SAMPLES):
        start = time.perf_counter()
        if read_bytes(files) != size:
            raise RuntimeError("a case gave a wrong result")
        print("sample", "lines", size / (1 << 30) / (time.perf_counter() - start), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
