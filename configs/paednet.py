"""@@DOC@@"""

from ml_collections import ConfigDict

from psrmoe.configs import paednet


def get_config(variant: str = "") -> ConfigDict:
    config = paednet.get_config(variant)
    # In a copy of this file, set your own values here, such as config.train.steps.
    return config
