"""What a benchmark ran on."""

import importlib.metadata
import importlib.util
import platform
import re
from pathlib import Path
from typing import Any

_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy", "torch")


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


def describe() -> dict[str, Any]:
    import jax
    import psutil

    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    installed = {d.name.lower(): d.version for d in importlib.metadata.distributions()}
    hardware = {
        "cpu": name[1] if name else platform.processor(),
        "cores": psutil.cpu_count(),
        "backend": jax.default_backend(),
        "devices": [device.device_kind for device in jax.devices()],
    }
    versions = {name: installed.get(name) for name in _LIBRARIES}
    return {"hardware": hardware, "versions": {"python": platform.python_version(), **versions}}
