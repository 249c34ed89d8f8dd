"""Every model by name, and the plain description from which one is built."""

import dataclasses
from collections.abc import Callable

from flax import nnx

from psrmoe.dsp.embedding import embedded_length
from psrmoe.dsp.maps import lag_block
from psrmoe.errors import InputError
from psrmoe.models import paths
from psrmoe.models.baselines import controls, wdcnn
from psrmoe.models.denoiser import DenoiserSizes
from psrmoe.models.densenet import DenseNetSizes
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


@dataclasses.dataclass(frozen=True)
class Entry:
    title: str
    build: Callable[[ModelSpec, nnx.Rngs], nnx.Module]
    shortest_window: int = 1


_PATHS = max(paths.STABLE.shortest_window, paths.ADAPTIVE.shortest_window)
MODELS = {
    "paednet": Entry(
        "PaEDNet", lambda s, r: PaEDNet(s.classes, s.view, s.denoiser, s.dtype, rngs=r)
    ),
    "rgafnet": Entry("RGAF-Net", lambda s, r: RGAFNet(s.classes, s.dtype, rngs=r), _PATHS),
    "duf_net": Entry("DUF-Net", lambda s, r: DUFNet(s.classes, s.dtype, rngs=r), _PATHS),
    "improved_wdcnn": Entry(
        "Improved WDCNN", lambda s, r: ImprovedWDCNN(s.classes, s.dtype, rngs=r), _PATHS
    ),
    "wdcnn": Entry(
        "WDCNN",
        lambda s, r: wdcnn.WDCNN(s.classes, s.window, s.dtype, rngs=r),
        wdcnn.SHORTEST_WINDOW,
    ),
    "spectrum": Entry("spectrum", lambda s, r: controls.Spectrum(s.classes, s.window, rngs=r)),
    "rms": Entry("rms", lambda s, r: controls.RMS(s.classes, rngs=r)),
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
    floats = _FLOATS_A_DENOISER_CHANNEL * spec.denoiser.channels if spec.denoiser else 0
    each = 4 * max(floats, _FLOATS_WITHOUT_DENOISER) * _map_pixels(spec.view, spec.window)
    if each * windows_a_device > memory:
        smaller = f", or at most {memory // each} windows a device" if memory >= 2 * each else ""
        raise InputError(
            f"The {spec.view.view} view cannot fit in memory: {windows_a_device} windows a device "
            f"need about {each * windows_a_device / 1e9:,.1f} GB, of {memory / 1e9:.1f} GB free. "
            f"Use a smaller map, such as the default psr.view=lag{smaller} (train.batch_size)."
        )
