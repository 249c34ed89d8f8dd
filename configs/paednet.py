"""PaEDNet. docs/configs.md has the variants and keys.

    python -m psrmoe.main --config=configs/paednet.py[:cwru|pu|jnu|demo|own][,paper]
    python -m psrmoe.main --config=configs/paednet.py:quick

On CWRU it takes about 45 s on two cores, and scores about 95.5% at -6 dB.
"""

from ml_collections import ConfigDict

from psrmoe.configs import paednet


def get_config(variant: str = "") -> ConfigDict:
    config = paednet.get_config(variant)
    # In a copy of this file, set your own values here, such as config.train.steps.
    return config
