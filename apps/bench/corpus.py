"""Makes the text that the data service and its peers read."""

import os
import random
import string
from pathlib import Path

FILES = 32
BLOCKS_IN_FILE = 16
BLOCK_BYTES = 4 << 20


def write_corpus(folder: Path) -> None:
    """Writes 2 GiB of seeded lines, which have 3 to 27 words and about 100 bytes."""
    dice = random.Random(1)
    words = [
        "".join(dice.choices(string.ascii_lowercase, k=dice.randint(2, 9))) for _ in range(50_000)
    ]
    block = bytearray()
    while len(block) < BLOCK_BYTES:
        block += (" ".join(dice.choices(words, k=dice.randint(3, 27))) + "\n").encode()
    for number in range(FILES):
        with (folder / f"{number:02}.txt").open("wb") as file:
            for _ in range(BLOCKS_IN_FILE):
                file.write(block)
            file.flush()
            # Or the system would write it out under the first cases, and not under their peers.
            os.fsync(file)
