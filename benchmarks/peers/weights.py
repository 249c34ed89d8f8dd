"""Copy psrmoe's weights into a PyTorch peer."""

import re
from collections.abc import Mapping

import numpy as np
import torch

_NAMES = {
    r"\.(kernel|scale)$": ".weight",
    r"\.mean$": ".running_mean",
    r"\.var$": ".running_var",
    r"stem\.kernels\.0$": "stem.weight",
    r"branches\.kernels\.(\d)$": r"branches.\1.weight",
    r"interaction\.convs": "interactions",
}
# psrmoe keeps each dense feature's statistics once. In PyTorch, every layer has its own copy.
_DENSE_STATISTIC = re.compile(r"(.*blocks\.\d)\.affines\.(\d)\.(running_\w+)")


def _in_torch_layout(name: str, value: np.ndarray, shape: torch.Size) -> np.ndarray:
    if not name.endswith(".weight") or value.ndim == 1:
        return value
    return np.moveaxis(value, (-1, -2), (0, 1)).reshape(shape)


def copy_weights(weights: Mapping[str, np.ndarray], peer: torch.nn.Module) -> None:
    """Set every parameter and statistic of `peer` from a predictor's `weights`."""
    ours = {}
    for name, value in weights.items():
        name = name.removeprefix("model/").replace("/", ".")
        for pattern, replacement in _NAMES.items():
            name = re.sub(pattern, replacement, name)
        ours[name] = np.asarray(value)
    state = peer.state_dict()
    for name, tensor in state.items():
        if match := _DENSE_STATISTIC.fullmatch(name):
            block, layer, statistic = match.groups()
            value = np.concatenate(
                [ours[f"{block}.norms.{i}.{statistic}"] for i in range(int(layer) + 1)]
            )
        elif name.endswith("num_batches_tracked"):
            continue
        else:
            value = _in_torch_layout(name, ours[name], tensor.shape)
        state[name] = torch.tensor(value)
    peer.load_state_dict(state)
