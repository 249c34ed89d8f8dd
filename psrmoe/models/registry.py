"""Every model by name, and the plain description from which one is built."""

import dataclasses
from collections.abc import Callable

from flax import nnx

from psrmoe.dsp.embedding import embedded_length
from psrmoe.dsp.maps import lag_block
from psrmoe.errors import InputError
from psrmoe.models import paths
from psrmoe.models.baselines import (
    cnn_lstm,
    controls,
    cwt_efficientnet,
    darm,
    drsn,
    mdcae_cacnn,
    mlsca,
    mscnn,
    resnet,
    sc_capsenet,
    sl_transformer,
    wdcnn,
)
from psrmoe.models.denoiser import DenoiserSizes
from psrmoe.models.densenet import DenseNet, DenseNetSizes
from psrmoe.models.paednet import MapView, PaEDNet
from psrmoe.models.rgafnet import DUFNet, ImprovedWDCNN, RGAFNet


@dataclasses.dataclass(frozen=True)
class ModelSpec:
    name: str
    classes: int
    window: int
    dtype: str = "float32"
    view: MapView = dataclasses.field(default_factory=MapView)
    denoiser: DenoiserSizes | None = dataclasses.field(default_factory=DenoiserSizes)
    standardize: bool = True
    test_views: int = 1
    width: int = 1
    code: Callable[..., nnx.Module] | None = None  # What builds a `custom` model


@dataclasses.dataclass(frozen=True)
class Entry:
    name: str
    fidelity: str
    build: Callable[[ModelSpec, nnx.Rngs], nnx.Module]
    shortest_window: int = 1

    @property
    def title(self) -> str:
        """The name as every table and plot shows it."""
        return f"{self.name} (stand-in)" if self.fidelity == STAND_IN else self.name


def _plain(model: Callable[..., nnx.Module], *sizes: object) -> Callable:
    """The builder of a model that takes a window of any length."""
    return lambda spec, rngs: model(spec.classes, *sizes, spec.dtype, rngs=rngs)


# How closely a model follows its source. docs/baselines.md has the details.
OURS, FAITHFUL, LIKELY = "from its paper", "faithful", "likely source"
STAND_IN, ABLATION, CONTROL = "stand-in", "ablation", "control"
_PATHS = max(paths.STABLE.shortest_window, paths.ADAPTIVE.shortest_window)
MODELS = {
    "paednet": Entry(
        "PaEDNet", OURS, lambda s, r: PaEDNet(s.classes, s.view, s.denoiser, s.dtype, rngs=r)
    ),
    "rgafnet": Entry("RGAF-Net", OURS, _plain(RGAFNet), _PATHS),
    "densenet_1d": Entry("1-D DenseNet", ABLATION, _plain(DenseNet, DenseNetSizes(taps=(3,))), 16),
    "duf_net": Entry("DUF-Net", ABLATION, _plain(DUFNet), _PATHS),
    "improved_wdcnn": Entry("Improved WDCNN", ABLATION, _plain(ImprovedWDCNN), _PATHS),
    "wdcnn": Entry(
        "WDCNN",
        FAITHFUL,
        lambda s, r: wdcnn.WDCNN(s.classes, s.window, s.dtype, rngs=r),
        wdcnn.SHORTEST_WINDOW,
    ),
    "drsn": Entry("DRSN", FAITHFUL, lambda s, r: drsn.DRSN(s.classes, s.width, s.dtype, rngs=r)),
    "darm": Entry("DARM", FAITHFUL, _plain(darm.DARM), darm.SHORTEST_WINDOW),
    "cnn_lstm": Entry("CNN-LSTM", LIKELY, _plain(cnn_lstm.CNNLSTM), 16),
    "resnet": Entry("ResNet-18", LIKELY, _plain(resnet.ResNet, resnet.RESNET_18)),
    "resnet_small": Entry("Small ResNet", LIKELY, _plain(resnet.ResNet, resnet.SMALL)),
    "mscnn": Entry("MSCNN", LIKELY, _plain(mscnn.MSCNN), mscnn.SHORTEST_WINDOW),
    "cwt_efficientnet": Entry(
        "CWT-EfficientNet",
        STAND_IN,
        _plain(cwt_efficientnet.CWTEfficientNet),
        cwt_efficientnet.SHORTEST_WINDOW,
    ),
    "sc_capsenet": Entry("SC-CAPSENET", STAND_IN, _plain(sc_capsenet.SCCapseNet), 128),
    "sl_transformer": Entry("SL Transformer", STAND_IN, _plain(sl_transformer.SLTransformer), 64),
    "mlsca": Entry("MLSCA", STAND_IN, _plain(mlsca.MLSCA), 128),
    "mdcae_cacnn": Entry("MDCAE-CACNN", STAND_IN, _plain(mdcae_cacnn.MDCAECACNN), 128),
    "spectrum": Entry(
        "spectrum", CONTROL, lambda s, r: controls.Spectrum(s.classes, s.window, rngs=r)
    ),
    "rms": Entry("rms", CONTROL, lambda s, r: controls.RMS(s.classes, rngs=r)),
    "custom": Entry("your model", "your own", lambda s, r: s.code(s.classes, s.window, rngs=r)),  # type: ignore[misc]
}

# Floats that a training step holds for each pixel of a map, as XLA plans it on a CPU.
_FLOATS_A_DENOISER_CHANNEL = 24
_FLOATS_WITHOUT_DENOISER = 200


def _map_pixels(view: MapView, window: int) -> int:
    states = embedded_length(window, view.delay, view.dimension)
    if view.view == "lag":
        lag_block(window, view.delay, view.dimension, view.rows, view.lags)
        return view.rows * view.lags
    if states < DenseNetSizes().stem_stride:
        raise InputError(
            f"A window of {window} samples is too short for the embedding: "
            f"it leaves only {states} state vectors."
        )
    return (view.size if view.view == "resized" else states) ** 2


def check_fits(spec: ModelSpec, windows_a_device: int, memory: int) -> None:
    """Refuse a window that is too short for the model, or maps that outgrow `memory` bytes."""
    entry = MODELS[spec.name]
    if spec.window < entry.shortest_window:
        raise InputError(
            f"A window of {spec.window} samples is too short for {entry.title}, "
            f"which needs {entry.shortest_window}."
        )
    if spec.name != "paednet":
        return
    if spec.denoiser and spec.denoiser.kind == "cyclegan" and windows_a_device % 2:
        raise InputError(
            "CycleGAN takes noisy and clean maps from alternate windows, so train.batch_size must "
            f"give each device an even number, not {windows_a_device}."
        )
    floats = _FLOATS_A_DENOISER_CHANNEL * spec.denoiser.channels if spec.denoiser else 0
    each = 4 * max(floats, _FLOATS_WITHOUT_DENOISER) * _map_pixels(spec.view, spec.window)
    if each * windows_a_device > memory:
        smaller = f", or at most {memory // each} windows a device" if memory >= 2 * each else ""
        raise InputError(
            f"The {spec.view.view} view cannot fit in memory: {windows_a_device} windows a device "
            f"need about {each * windows_a_device / 1e9:,.1f} GB, of {memory / 1e9:.1f} GB free. "
            f"Use a smaller map, such as the default psr.view=lag{smaller} (train.batch_size)."
        )
