"""The most accurate model here, and the one to pick for your own recordings.

    python -m psrmoe.main --config=configs/best.py[:paednet|rgafnet][,cwru|pu|jnu|demo|own]

On CWRU it takes about 30 s on two cores, and scores about 99.5% at -6 dB.
docs/best.md describes it, and docs/configs.md has the variants and keys.
"""

from ml_collections import ConfigDict

from psrmoe.configs import best


def get_config(variant: str = "") -> ConfigDict:
    config = best.get_config(variant)
    # In a copy of this file, set your own values here, such as config.train.steps.
    return config
