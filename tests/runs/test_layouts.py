import json
import zlib

import pytest

from psrmoe import runs
from psrmoe.models.network import Network
from psrmoe.models.spec import ModelSpec

# By format version: a checksum of each model's variable names, shapes and order.
LAYOUTS = {
    1: {
        "paednet": 1193465278,
        "rgafnet": 2617236786,
        "duf_net": 2656112053,
        "improved_wdcnn": 2485542236,
        "wdcnn": 1808644840,
        "spectrum": 4144440266,
        "rms": 730866644,
    }
}


@pytest.mark.parametrize("name", LAYOUTS[runs.FORMAT_VERSION])
def test_stored_runs_still_fit_their_models(name):
    shapes = Network(ModelSpec(name, classes=10, window=2048)).layout.shapes
    assert zlib.crc32(json.dumps(shapes).encode()) == LAYOUTS[runs.FORMAT_VERSION][name]
