"""RGAF-Net, tested at an SNR below those it trains on. docs/configs.md has the variants and keys.

    python -m psrmoe.main --config=configs/rgafnet.py[:jnu|pu|cwru|demo|own][,paper]

On CWRU it takes about 40 s on two cores, and scores about 97% at -10 dB.
"""

from ml_collections import ConfigDict

from psrmoe.configs import rgafnet


def get_config(variant: str = "") -> ConfigDict:
    config = rgafnet.get_config(variant)
    # In a copy of this file, set your own values here, such as config.train.steps.
    return config
