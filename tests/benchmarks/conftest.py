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
    return os.environ | {"PYTHONPATH": str(tmp_path)}
