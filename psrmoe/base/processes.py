"""Start a child Python that imports what this one does."""

import os
import sys
from pathlib import Path

# Without -P, a child would import from the current folder, and run any `numpy.py` that lies there.
PYTHON = (sys.executable, "-P")


def child_environment() -> dict[str, str]:
    """Under which a child imports the libraries that this process has, and this very psrmoe."""
    here = os.getcwd()
    paths = [path for path in sys.path if os.path.abspath(path) != here]
    return os.environ | {"PYTHONPATH": os.pathsep.join([*paths, str(Path(__file__).parents[2])])}
