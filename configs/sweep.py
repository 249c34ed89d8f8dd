"""A sweep to copy: a model of your own, beside two of psrmoe's. docs/sweeps.md has the rest.

psrmoe sweep --config=configs/sweep.py[:cwru|pu|jnu|demo|own] --workdir=study
"""

from pathlib import Path

from ml_collections import ConfigDict

from psrmoe.configs.sweeps import sweep

CODE = Path(__file__).parents[1] / "examples" / "own_model.py"


def get_config(variant: str = "") -> ConfigDict:
    return sweep(
        "My model beside WDCNN",
        models=[{"model.name": "custom", "model.code": f"{CODE}:TinyCNN"}, "wdcnn", "spectrum"],
        data=variant or "cwru",
        settings=[{"train.steps": 1000}],
        seeds=(0, 1, 2),
    )
