"""A comparison model or a control, with the data, augmentation and budget of one protocol."""

from ml_collections import ConfigDict

from psrmoe.base.errors import InputError, unknown
from psrmoe.configs import protocols
from psrmoe.configs.keys import PROTOCOLS
from psrmoe.models.table import MODELS


def get_config(variant: str = "") -> ConfigDict:
    """`variant` is `NAME[,paednet|rgafnet][,DATA][,paper]`."""
    if not (words := protocols.words_of(variant)):
        raise InputError(f"Name a model, as in baseline:wdcnn. Choose from: {', '.join(MODELS)}.")
    name, *words = words
    if name not in MODELS:
        raise unknown("baseline", name, MODELS)
    protocol = next((word for word in words if word in PROTOCOLS), "paednet")
    return protocols.build(name, protocol, [word for word in words if word != protocol], "cwru")
