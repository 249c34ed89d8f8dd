"""The sizes of PaEDNet's map and of its denoiser."""

import dataclasses

from psrmoe.base.errors import InputError
from psrmoe.base.shapes import Array, Float
from psrmoe.dsp import maps, spectra
from psrmoe.dsp.embedding import embedded_length


@dataclasses.dataclass(frozen=True)
class MapView:
    """How a window becomes an image: the `lag` map, the `resized` map or the `full` one."""

    view: str = "lag"
    delay: int = 7
    dimension: int = 20
    rows: int = 8
    lags: int = 192
    size: int = 224
    line_limit: float | None = None

    def __call__(
        self, windows: Float[Array, "batch samples"]
    ) -> Float[Array, "batch height width"]:
        if self.line_limit:
            windows = spectra.limit_lines(windows, self.line_limit)
        if self.view == "lag":
            return maps.lag_map(windows, self.delay, self.dimension, self.rows, self.lags)
        if self.view == "resized":
            return maps.resized_map(windows, self.delay, self.dimension, self.size)
        return maps.similarity_map(windows, self.delay, self.dimension)

    def pixels(self, window: int, fewest_states: int) -> int:
        """The size of a window's image. Raises an `InputError` if the window is too short."""
        states = embedded_length(window, self.delay, self.dimension)
        if self.view == "lag":
            maps.lag_block(window, self.delay, self.dimension, self.rows, self.lags)
            return self.rows * self.lags
        if states < fewest_states:
            raise InputError(
                f"A window of {window} samples is too short for the embedding: "
                f"it leaves only {states} state vectors."
            )
        return (self.size if self.view == "resized" else states) ** 2


@dataclasses.dataclass(frozen=True)
class DenoiserSizes:
    kind: str = "copamoe"  # or "dncnn", with plain kernels, or a comparison denoiser
    channels: int = 16
    blocks: int = 4
    experts: int = 3
    active_experts: int = 2
    static_conv: bool = False
    perturbation: bool = True
