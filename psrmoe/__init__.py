"""Rolling-bearing fault diagnosis from noisy vibration, with PaEDNet and RGAF-Net."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from psrmoe import layers
    from psrmoe.base.devices import use_all_cores
    from psrmoe.base.errors import InputError
    from psrmoe.dsp.maps import lag_map, similarity_map
    from psrmoe.experiment import train
    from psrmoe.monitoring.watching import monitor
    from psrmoe.reading import Recording, read_recording
    from psrmoe.serving.estimator import Classifier
    from psrmoe.serving.loading import load
    from psrmoe.serving.physical import diagnose, orders_from_geometry

__version__ = "0.1.0"
__all__ = [
    "Classifier",
    "InputError",
    "Recording",
    "diagnose",
    "lag_map",
    "layers",
    "load",
    "monitor",
    "orders_from_geometry",
    "read_recording",
    "similarity_map",
    "train",
    "use_all_cores",
]

# Resolved on first use, so that `import psrmoe` does not import JAX.
_HOMES = {
    "InputError": "psrmoe.base.errors",
    "Classifier": "psrmoe.serving.estimator",
    "Recording": "psrmoe.reading",
    "diagnose": "psrmoe.serving.physical",
    "orders_from_geometry": "psrmoe.serving.physical",
    "monitor": "psrmoe.monitoring.watching",
    "train": "psrmoe.experiment",
    "lag_map": "psrmoe.dsp.maps",
    "load": "psrmoe.serving.loading",
    "read_recording": "psrmoe.reading",
    "similarity_map": "psrmoe.dsp.maps",
    "use_all_cores": "psrmoe.base.devices",
}


def __getattr__(name: str) -> Any:
    if name == "layers":
        return importlib.import_module("psrmoe.layers")
    if name not in _HOMES:
        raise AttributeError(f"module 'psrmoe' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
