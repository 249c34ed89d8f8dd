"""Time a new Python process."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any


def timed_module(module: str, *arguments: str, **environment: str) -> tuple[float, str]:
    """The seconds that `python -m MODULE` takes, and what it prints."""
    start = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-m", module, *arguments],
        cwd=Path(__file__).parents[1],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise RuntimeError(f"{module} failed: {result.stderr[-1500:]}")
    return time.perf_counter() - start, result.stdout


def timed_main(module: str, arguments: dict[str, Any], **environment: str) -> tuple[float, Any]:
    """For a module that takes JSON, and prints JSON last."""
    seconds, output = timed_module(module, json.dumps(arguments), **environment)
    return seconds, json.loads(output.splitlines()[-1])
