"""@@DOC@@"""

from ml_collections import ConfigDict

from psrmoe.configs import rgafnet


def get_config(variant: str = "") -> ConfigDict:
    config = rgafnet.get_config(variant)
    # In a copy of this file, set your own values here, such as config.train.steps.
    return config
