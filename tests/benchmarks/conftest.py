import os

import pytest

_ABSENT = (
    "jaxtyping ml_collections tensorflow_datasets platformdirs tqdm tensorboard pooch matplotlib"
)


@pytest.fixture
def core_libraries_only(tmp_path):
    """An environment that lacks what only the command line and the data sets need."""
    for name in _ABSENT.split():
        (tmp_path / f"{name}.py").write_text("raise ModuleNotFoundError(__name__)")
    # The benchmarks' tiny sizes run each program only a few times, so no optimisation pays.
    flags = os.environ["XLA_FLAGS"].replace("optimization_level=1", "optimization_level=0")
    return os.environ | {"PYTHONPATH": str(tmp_path), "XLA_FLAGS": flags}
