"""PaEDNet, trained on all of its paper's noise levels at once and tested at each."""

from ml_collections import ConfigDict

from psrmoe.base.errors import InputError
from psrmoe.configs import protocols

# A short recipe that reaches the paper's score on CWRU at -6 dB, by the `train` keys
QUICK = {"optimizer": "whitened", "learning_rate": 0.02, "steps": 400, "denoiser_steps": 30}


def get_config(variant: str = "") -> ConfigDict:
    """`variant` is `[cwru|pu|jnu|demo|own][,paper]`, or `quick`."""
    if "quick" not in (words := protocols.words_of(variant)):
        return protocols.build("paednet", "paednet", words)
    if others := sorted(set(words) - {"quick", "cwru"}):
        raise InputError(f"quick is a recipe for CWRU, and does not go with {others[0]}.")
    config = get_config("cwru")
    config.train.update(QUICK)
    return config
