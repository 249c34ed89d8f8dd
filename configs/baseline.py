"""A comparison model under one paper's protocol. docs/configs.md has the variants and keys.

    python -m psrmoe.main --config=configs/baseline.py:NAME[,paednet|rgafnet][,DATA]

docs/baselines.md lists the names, such as wdcnn, or spectrum, which takes seconds.
"""

from ml_collections import ConfigDict

from psrmoe.configs import baseline


def get_config(variant: str = "") -> ConfigDict:
    config = baseline.get_config(variant)
    # In a copy of this file, set your own values here, such as config.train.steps.
    return config
