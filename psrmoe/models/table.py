"""Every model and denoiser by name. Checking a config reads this, so it does not import JAX."""

import dataclasses
import pkgutil
from collections.abc import Mapping
from typing import Any

# How closely a model follows its source. docs/baselines.md has the details.
OURS, FAITHFUL, LIKELY = "from its paper", "faithful", "likely source"
STAND_IN, ABLATION, CONTROL, USERS = "stand-in", "ablation", "control", "your own"
COMBINED = "our own"
# What a model has. The key table says which keys each of these brings into play.
MAPS, DENOISER, EXPERTS, ROUTER, PATHS = "maps", "denoiser", "experts", "router", "paths"
WIDTH, CODE, CROPS, ADAPTIVE = "width", "code", "crops", "adaptive"
# A model with `CROPS` trains on pieces of a long window. With `PIECES`, it also predicts on them.
PIECES = "pieces"
SHORTEST_CROP = 4096  # Samples
OPTIMIZERS = ("muon", "adamw", "whitened")


@dataclasses.dataclass(frozen=True)
class Entry:
    name: str
    home: str  # Its class, under `psrmoe.models`
    fidelity: str
    # For the first two `OPTIMIZERS`, from tools/tune_rates.py. With none, it keeps the protocol's.
    rates: tuple[float, ...] = ()
    traits: tuple[str, ...] = ()
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # Its other defaults
    required: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # These cannot change.
    protocol: str | None = None  # Its own paper's, whose defaults are already its own

    @property
    def title(self) -> str:
        """The name as every table and plot shows it."""
        return f"{self.name} (stand-in)" if self.fidelity == STAND_IN else self.name

    def load(self) -> Any:
        return pkgutil.resolve_name(f"psrmoe.models.{self.home}")


MODELS = {
    "paednet": Entry(
        "PaEDNet",
        "paednet.model:PaEDNet",
        OURS,
        (6e-3, 3e-3),
        (MAPS, CROPS, PIECES),
        {"train.entropy_weight": 0.01},
        protocol="paednet",
    ),
    "rgafnet": Entry(
        "RGAF-Net",
        "rgafnet.model:RGAFNet",
        OURS,
        (3e-3, 1e-3),
        (ROUTER, PATHS, CROPS, ADAPTIVE),
        {"train.entropy_weight": 0.2},
        protocol="rgafnet",
    ),
    "best": Entry(
        "best",
        "best:Best",
        COMBINED,
        (3e-3, 1e-3),
        (CROPS,),
        {"model.test_views": 4, "train.flip": True},
    ),
    "densenet_1d": Entry("1-D DenseNet", "paednet.densenet:DenseNet", ABLATION, (3e-3, 1e-2)),
    "duf_net": Entry("DUF-Net", "rgafnet.model:DUFNet", ABLATION, traits=(CROPS, ADAPTIVE)),
    "improved_wdcnn": Entry(
        "Improved WDCNN", "rgafnet.model:ImprovedWDCNN", ABLATION, traits=(CROPS,)
    ),
    "wdcnn": Entry("WDCNN", "baselines.wdcnn:WDCNN", FAITHFUL, (1e-2, 1e-2)),
    "drsn": Entry("DRSN", "baselines.drsn:DRSN", FAITHFUL, (1e-2, 3e-2), (WIDTH,)),
    # Its contrastive loss needs windows of one class and one SNR.
    "darm": Entry(
        "DARM", "baselines.darm:DARM", FAITHFUL, (1e-2, 3e-2), settings={"train.mixup": 0.0}
    ),
    "cnn_lstm": Entry("CNN-LSTM", "baselines.cnn_lstm:CNNLSTM", LIKELY, (1e-2, 1e-2)),
    "resnet": Entry("ResNet-18", "baselines.resnet:ResNet", LIKELY, (3e-3, 1e-3)),
    "resnet_small": Entry("Small ResNet", "baselines.resnet:SmallResNet", LIKELY, (1e-2, 1e-2)),
    "mscnn": Entry("MSCNN", "baselines.mscnn:MSCNN", LIKELY, (3e-2, 1e-1)),
    "cwt_efficientnet": Entry(
        "CWT-EfficientNet", "baselines.cwt_efficientnet:CWTEfficientNet", STAND_IN, (1e-2, 3e-3)
    ),
    "sc_capsenet": Entry("SC-CAPSENET", "baselines.sc_capsenet:SCCapseNet", STAND_IN, (1e-2, 3e-2)),
    "sl_transformer": Entry(
        "SL Transformer", "baselines.sl_transformer:SLTransformer", STAND_IN, (3e-3, 3e-3)
    ),
    "mlsca": Entry("MLSCA", "baselines.mlsca:MLSCA", STAND_IN, (1e-1, 1e-2)),
    "mdcae_cacnn": Entry("MDCAE-CACNN", "baselines.mdcae_cacnn:MDCAECACNN", STAND_IN, (3e-3, 3e-3)),
    # Trained on a mix of noises, a linear model does worse at a new load.
    "spectrum": Entry(
        "spectrum",
        "baselines.controls:Spectrum",
        CONTROL,
        (3e-3, 3e-3),
        settings={"noise.train_kinds": ("white",)},
    ),
    "rms": Entry(
        "rms", "baselines.controls:RMS", CONTROL, (1e-2, 1e-2), required={"data.standardize": False}
    ),
    "custom": Entry("your model", "custom:OwnModel", USERS, traits=(CODE,)),
}
DENOISERS = {
    "copamoe": Entry("CoPaMoE", "paednet.denoiser:DnCNN", OURS, traits=(DENOISER, EXPERTS)),
    "dncnn": Entry("DnCNN", "paednet.denoiser:DnCNN", FAITHFUL, traits=(DENOISER,)),
    "ffdnet": Entry("FFDNet", "baselines.ffdnet:FFDNet", FAITHFUL, traits=(DENOISER,)),
    "cyclegan": Entry("CycleGAN", "baselines.cyclegan:CycleGAN", FAITHFUL, traits=(DENOISER,)),
    "custom": Entry("your denoiser", "custom:OwnDenoiser", USERS, traits=(DENOISER, ROUTER, CODE)),
}


def traits_of(values: Mapping[str, Any]) -> set[str]:
    """What the model of a flat config has."""
    traits = set(MODELS[values["model.name"]].traits)
    if MAPS in traits and (denoiser := DENOISERS.get(values["model.denoiser"])):
        traits |= set(denoiser.traits)
    return traits | {ROUTER} if EXPERTS in traits and not values["model.static_conv"] else traits
