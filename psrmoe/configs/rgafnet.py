"""RGAF-Net, tested at a lower SNR than any it was trained or validated on."""

from ml_collections import ConfigDict

from psrmoe.configs import protocols


def get_config(variant: str = "") -> ConfigDict:
    """`variant` is `[jnu|pu|cwru|demo|own][,paper]`."""
    return protocols.build("rgafnet", "rgafnet", protocols.words_of(variant))
