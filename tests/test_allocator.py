import subprocess
import sys

SCRIPT = """
import psutil
from psrmoe import allocator

allocator.tune()
kept, sizes = [], []
for _ in range(8):
    with allocator.compiling():
        blocks = [b"x" * 100_000 for _ in range(1000)]
        kept += blocks[::100]
        del blocks
    sizes.append(psutil.Process().memory_info().rss)
assert all(block == b"x" * 100_000 for block in kept)
print(sizes[-1] - sizes[0])
"""


def test_holding_the_holes_does_not_leak_from_one_compile_to_the_next():
    growth = int(subprocess.check_output([sys.executable, "-c", SCRIPT]))
    assert growth < 100e6  # Each round frees 100 MB, so a leak would reach 700 MB.
