"""Run a function of a global batch on every device of every process, under pmap."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from psrmoe.base import hosts
from psrmoe.base.devices import most_that_divide
from psrmoe.base.errors import InputError
from psrmoe.models.batch import AXIS

Devices = Sequence[Any] | None  # Of this process. None means all.


def describe_devices() -> str:
    kinds = collections.Counter(device.device_kind for device in jax.devices())
    hosts = f" in {jax.process_count()} processes" if jax.process_count() > 1 else ""
    return ", ".join(f"{count} x {kind}" for kind, count in kinds.items()) + hosts


def devices_for(batch_size: int) -> list[Any]:
    """This process's devices. A lone process on a CPU takes as many as divide the batch.

    JAX's count is fixed once it has started, and a notebook goes on to other batch sizes.
    """
    devices = jax.local_devices()
    if jax.process_count() > 1 or jax.default_backend() != "cpu":
        return devices
    return devices[: most_that_divide(batch_size, len(devices))]


def windows_a_device(batch_size: int) -> int:
    if batch_size % (devices := len(devices_for(batch_size)) * jax.process_count()):
        raise InputError(
            f"train.batch_size is {batch_size}, which {devices} devices do not divide. "
            f"Use a multiple of {devices}, such as {batch_size + -batch_size % devices}."
        )
    return batch_size // devices


def require_agreement(what: str, value: object) -> None:
    """Wait for every process, and refuse to go on unless all of them have the same `value`."""
    if len(set(hosts.exchange(repr(value)))) > 1:
        raise InputError(
            f"The processes do not have the same {what}. Give them all one command, "
            "the same data, and a workdir on a shared file system."
        )


class Parallel:
    """`function(shared, batch)`, with `batch` sliced among the devices along its first axis.

    Every process passes the same arguments. The function's result must be the same on every
    device, as it is after `pmean` or `gather`, and has no device axis.
    """

    def __init__(
        self, function: Callable[[Any, Any], Any], devices: Devices = None, donate: bool = False
    ) -> None:
        self._count = len(devices or jax.local_devices())
        self._last: Any = None
        self._mapped = jax.pmap(
            function,
            AXIS,
            in_axes=(None, 0),
            out_axes=None,
            donate_argnums=(0,) if donate else (),
            devices=devices if self._count < jax.local_device_count() else None,
        )

    def _local_share(self, array: np.ndarray) -> np.ndarray:
        shape = (jax.process_count(), self._count, -1, *array.shape[1:])
        return array.reshape(shape)[jax.process_index()]

    def __call__(self, shared: Any, batch: Any) -> Any:
        # CPU devices share their threads, and deadlock when many calls with collectives queue up.
        # The host has still prepared this batch while the last call ran.
        if jax.default_backend() == "cpu":
            jax.block_until_ready(self._last)
        if self._last is None and jax.process_count() > 1:
            # The first collective connects the devices, and waits only 30 s for a peer to compile.
            self.lower(shared, batch).compile()
            hosts.exchange(None)
        self._last = self._mapped(shared, jax.tree.map(self._local_share, batch))
        return self._last

    def lower(self, shared: Any, batch: Any) -> jax.stages.Lowered:
        return self._mapped.lower(shared, jax.tree.map(self._local_share, batch))


def replicate(tree: Any, devices: Devices = None) -> Any:
    """Put arrays on the local devices as a step returns them, so that it compiles only once."""
    mesh = jax.sharding.Mesh(np.array(devices or jax.local_devices()), (AXIS,))
    # Copied first: a CPU can adopt a NumPy array's memory, which a donating step would overwrite.
    copies = jax.tree.map(np.array, tree)
    return jax.device_put(copies, jax.NamedSharding(mesh, jax.sharding.PartitionSpec()))
