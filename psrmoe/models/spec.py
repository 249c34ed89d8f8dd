"""The plain description from which a model is built."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from flax import nnx

from psrmoe.base.errors import InputError
from psrmoe.models.paednet.sizes import DenoiserSizes, MapView
from psrmoe.models.table import MODELS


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
    adaptive_path: str = "filter"
    noisy_map: bool = False  # Whether PaEDNet's classifier sees it beside the restored one
    code: Callable[..., nnx.Module] | None = None  # What builds the user's model or denoiser
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # Its keyword arguments

    def build(self, rngs: nnx.Rngs) -> nnx.Module:
        return MODELS[self.name].load().from_spec(self, rngs)

    def check_fits(self, windows_a_device: int, memory: int) -> None:
        """Refuse a window that is too short for the model, or a step that outgrows `memory`."""
        entry = MODELS[self.name]
        if self.window < (shortest := entry.load().shortest_window):
            raise InputError(
                f"A window of {self.window} samples is too short for {entry.title}, "
                f"which needs {shortest}."
            )
        entry.load().check_fits(self, windows_a_device, memory)
