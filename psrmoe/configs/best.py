"""The most accurate model here, under either paper's protocol."""

from ml_collections import ConfigDict

from psrmoe.configs import baseline, protocols
from psrmoe.configs.keys import PROTOCOLS


def get_config(variant: str = "") -> ConfigDict:
    """`variant` is `[paednet|rgafnet][,DATA]`.

    Your own recordings get RGAF-Net's protocol by default, for its longer windows.
    """
    words = protocols.words_of(variant)
    if "own" in words and not set(words) & set(PROTOCOLS):
        words.append("rgafnet")
    return baseline.get_config(",".join(["best", *words]))
