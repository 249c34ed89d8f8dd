"""A comparison model or a control, with the data, augmentation and budget of one protocol."""

from ml_collections import ConfigDict

from psrmoe.configs import protocols
from psrmoe.errors import InputError, unknown

# Each model's learning rate, from tools/tune_rates.py. With None, it keeps the protocol's.
BASELINES: dict[str, float | None] = {
    "wdcnn": 1e-2,
    "drsn": 3e-2,
    "darm": 3e-2,
    "cnn_lstm": 1e-2,
    "resnet": 1e-3,
    "resnet_small": 1e-2,
    "mscnn": 1e-1,
    "cwt_efficientnet": 3e-3,
    "sl_transformer": 3e-3,
    "mlsca": 1e-2,
    "sc_capsenet": 3e-2,
    "mdcae_cacnn": 3e-3,
    "densenet_1d": 1e-2,
    "improved_wdcnn": None,
    "duf_net": None,
    "spectrum": 3e-3,
    "rms": 1e-2,
    "custom": None,
    # Each paper's model, under the other's protocol
    "paednet": 3e-3,
    "rgafnet": 1e-3,
}
_OTHER_KEYS: dict[str, dict[str, object]] = {
    "darm": {"train.mixup": 0.0},  # Its contrastive loss needs windows of one class and one SNR.
    "rms": {"data.standardize": False},
    "paednet": {"train.entropy_weight": 0.01},
    "rgafnet": {"train.entropy_weight": 0.2},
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
        config.train.learning_rate = BASELINES[name] or config.train.learning_rate
        config.update_from_flattened_dict(_OTHER_KEYS.get(name, {}))
    return config
