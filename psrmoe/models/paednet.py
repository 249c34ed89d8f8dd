"""PaEDNet: a phase-space map, restored by a CoPaMoE-DnCNN, classified by a DenseNet."""

import dataclasses

from flax import nnx

from psrmoe.dsp import maps
from psrmoe.models.baselines.cyclegan import CycleGAN
from psrmoe.models.baselines.ffdnet import FFDNet
from psrmoe.models.denoiser import Denoiser, DenoiserSizes
from psrmoe.models.densenet import DenseNet, DenseNetSizes
from psrmoe.shapes import Array, Float


@dataclasses.dataclass(frozen=True)
class MapView:
    """How a window becomes an image: the `lag` map, the `resized` map or the `full` one."""

    view: str = "lag"
    delay: int = 7
    dimension: int = 20
    rows: int = 16
    lags: int = 128
    size: int = 224

    def __call__(
        self, windows: Float[Array, "batch samples"]
    ) -> Float[Array, "batch height width"]:
        if self.view == "lag":
            return maps.lag_map(windows, self.delay, self.dimension, self.rows, self.lags)
        if self.view == "resized":
            return maps.resized_map(windows, self.delay, self.dimension, self.size)
        return maps.similarity_map(windows, self.delay, self.dimension)


DENOISERS = {"copamoe": Denoiser, "dncnn": Denoiser, "ffdnet": FFDNet, "cyclegan": CycleGAN}


class PaEDNet(nnx.Module):
    def __init__(
        self,
        classes: int,
        view: MapView,
        denoiser: DenoiserSizes | None,
        dtype: str = "float32",
        *,
        rngs: nnx.Rngs,
    ) -> None:
        self.view = view
        self.classifier = DenseNet(classes, DenseNetSizes(), dtype, rngs=rngs)
        self.denoiser = DENOISERS[denoiser.kind](denoiser, dtype, rngs=rngs) if denoiser else None

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        images = self.view(windows)
        if self.denoiser is not None:
            images, _ = self.denoiser(images)
        return self.classifier.features(images)

    def __call__(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch classes"]:
        return self.classifier.head(self.features(windows))
