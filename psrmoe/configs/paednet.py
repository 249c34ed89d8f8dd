"""PaEDNet, trained on all of its paper's noise levels at once and tested at each."""

from ml_collections import ConfigDict

from psrmoe.configs import protocols


def get_config(variant: str = "") -> ConfigDict:
    """`variant` is `[cwru|pu|jnu|demo|own][,paper]`."""
    return protocols.build("paednet", "paednet", protocols.words_of(variant))
