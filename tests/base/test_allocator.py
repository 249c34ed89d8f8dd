import os
import platform
import subprocess
import sys

import pytest

REUSES = """
import resource
from psrmoe.base import allocator
allocator.keep_freed_memory()
for _ in range(2):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    len(b"x" * 40_000_000)
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 10)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="It tunes only glibc.")
@pytest.mark.parametrize("users", [{}, {"MALLOC_TRIM_THRESHOLD_": "0"}])
def test_a_large_block_is_reused_unless_the_user_has_tuned_the_allocator(users):
    plain = {k: v for k, v in os.environ.items() if not k.startswith("MALLOC_")}
    output = subprocess.check_output([sys.executable, "-c", REUSES], env=plain | users, text=True)
    assert output == f"{not users}\n"
