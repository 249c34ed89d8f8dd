"""A comparison model or a control, with the data, augmentation and budget of one protocol."""

from ml_collections import ConfigDict

from psrmoe.configs import protocols
from psrmoe.errors import InputError, unknown

# What each model needs beyond its protocol. docs/baselines.md says how the rates were chosen.
BASELINES: dict[str, dict[str, object]] = {
    "wdcnn": {},
    "drsn": {},
    "darm": {"train.mixup": 0.0},  # Its contrastive loss needs windows of one class and one SNR.
    "cnn_lstm": {},
    "resnet": {},
    "resnet_small": {},
    "mscnn": {},
    "cwt_efficientnet": {},
    "sl_transformer": {},
    "mlsca": {},
    "sc_capsenet": {},
    "mdcae_cacnn": {},
    "densenet_1d": {},
    "improved_wdcnn": {},
    "duf_net": {},
    "spectrum": {"train.learning_rate": 3e-3},
    "rms": {"train.learning_rate": 1e-2, "data.standardize": False},
    "custom": {},
    # Each paper's model under the other's protocol
    "paednet": {"train.learning_rate": 3e-3, "train.entropy_weight": 0.01},
    "rgafnet": {"train.learning_rate": 1e-3, "train.entropy_weight": 0.2},
}


def get_config(variant: str = "") -> ConfigDict:
    """`variant` is `NAME[,paednet|rgafnet][,DATA][,paper]`."""
    if not (words := protocols.words_of(variant)):
        raise InputError(
            f"Name a model, as in baseline:wdcnn. Choose from: {', '.join(BASELINES)}."
        )
    name, *words = words
    if name not in BASELINES:
        raise unknown("baseline", name, BASELINES)
    protocol = next((word for word in words if word in protocols.DATA), "paednet")
    config = protocols.build(name, protocol, [word for word in words if word != protocol], "cwru")
    if name != protocol:
        config.update_from_flattened_dict(BASELINES[name])
    return config
