"""The plain description from which a model is built."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from flax import nnx

from psrmoe.base.errors import InputError
from psrmoe.models.paednet.sizes import DenoiserSizes, MapView
from psrmoe.models.table import CROPS, MODELS, PIECES, SHORTEST_CROP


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
    crop: float = 1.0  # The share of a window that a model with `CROPS` trains on
    width: int = 1
    adaptive_path: str = "filter"
    noisy_map: bool = False  # Whether PaEDNet's classifier sees it beside the restored one
    code: Callable[..., nnx.Module] | None = None  # What builds the user's model or denoiser
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # Its keyword arguments

    @property
    def training_window(self) -> int:
        if CROPS not in MODELS[self.name].traits:
            return self.window
        return min(self.window, max(SHORTEST_CROP, int(self.crop * self.window)))

    @property
    def of_piece(self) -> "ModelSpec":
        """With the window that the model reads at a time."""
        if PIECES not in MODELS[self.name].traits:
            return self
        return dataclasses.replace(self, window=self.training_window, crop=1.0)

    def build(self, rngs: nnx.Rngs) -> nnx.Module:
        return MODELS[self.name].load().from_spec(self.of_piece, rngs)

    def check_fits(self, windows_a_device: int, memory: int) -> None:
        """Refuse a window that is too short for the model, or a step that outgrows `memory`."""
        entry = MODELS[self.name]
        if self.window < (shortest := entry.load().shortest_window):
            raise InputError(
                f"A window of {self.window} samples is too short for {entry.title}, "
                f"which needs {shortest}."
            )
        entry.load().check_fits(self.of_piece, windows_a_device, memory)
