"""Run a function of a global batch on every device of every process, under pmap."""

import collections
import concurrent.futures
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from psrmoe.base import compiling, hosts
from psrmoe.base.devices import most_that_divide
from psrmoe.base.errors import InputError
from psrmoe.dsp.platforms import only_for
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
    """`function(shared, batch, *more)`, with `batch` sliced among the devices along `axis`.

    Every process passes the same arguments, and they keep their shapes from call to call. The
    function's result must be the same on every device, as it is after `pmean` or `gather`, and has
    no device axis.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        devices: Devices = None,
        *,
        axis: int = 0,
        donate: bool = False,
    ) -> None:
        local, self._axis = len(devices or jax.local_devices()), axis
        self._local, self._count = local, local * jax.process_count()
        self._compiling: concurrent.futures.Future[jax.stages.Compiled] | None = None
        self._last: Any = None
        self._pmap = functools.partial(
            jax.pmap,
            function,
            AXIS,
            out_axes=None,
            donate_argnums=(0,) if donate else (),
            devices=devices if local < jax.local_device_count() else None,
        )

    def _sliced(self, batch: Any) -> Any:
        on_device = isinstance(jax.tree.leaves(batch)[0], jax.Array)
        return (_split_on_device if on_device else _split)(batch, self._axis, self._count)

    def lower(self, shared: Any, batch: Any, *more: Any) -> jax.stages.Lowered:
        batch, processes = self._sliced(batch), jax.process_count()
        if processes > 1:  # To lower, pmap takes one process's share.
            batch = jax.tree.map(lambda x: np.split(x, processes, self._axis)[0], batch)
        mapped = self._pmap(in_axes=(None, self._axis, *[None] * len(more)))
        with only_for(jax.default_backend()):
            return mapped.lower(shared, batch, *more)

    def compile(self, *arguments: Any) -> concurrent.futures.Future[jax.stages.Compiled]:
        """Start to compile for such arguments, unless that has been done."""
        if self._compiling is None:
            self._compiling = compiling.in_background(self.lower(*arguments), self._local)
        return self._compiling

    def __call__(self, shared: Any, batch: Any, *more: Any) -> Any:
        compiled = self.compile(shared, batch, *more).result()
        # CPU devices share their threads, and deadlock when many calls with collectives queue up.
        if jax.default_backend() == "cpu":
            jax.block_until_ready(self._last)
        arguments = shared, self._sliced(batch), *more
        if jax.process_count() > 1:
            # The first collective connects the devices, and waits only 30 s for a peer to compile.
            if self._last is None:
                hosts.exchange(None)
            arguments = jax.tree.map(_global, arguments, compiled.input_shardings[0])
        self._last = compiled(*arguments)
        return self._last


def _split(batch: Any, axis: int, count: int) -> Any:
    return jax.tree.map(
        lambda x: x.reshape(*x.shape[:axis], count, -1, *x.shape[axis + 1 :]), batch
    )


_split_on_device = jax.jit(_split, static_argnums=(1, 2))


def _global(array: Any, sharding: jax.sharding.Sharding | None) -> Any:
    """An array of all processes, from one that each has whole. An unused one has no `sharding`."""
    if sharding is None or getattr(array, "sharding", None) == sharding:
        return array
    whole = np.array(array)
    return jax.make_array_from_callback(whole.shape, sharding, lambda part: whole[part])


def each(function: Callable[[Any], Any], items: Any, together: bool = False) -> Any:
    """Map over the first axis: in a loop, or `together` under `vmap`.

    A single item gets neither, as its convolutions would then take a slower form.
    """
    if len(jax.tree.leaves(items)[0]) > 1:
        return jax.vmap(function)(items) if together else jax.lax.map(function, items)
    return jax.tree.map(lambda y: y[None], function(jax.tree.map(lambda x: x[0], items)))


def replicate(tree: Any, devices: Devices = None) -> Any:
    """Put arrays on the local devices as a step returns them, so that it compiles only once."""
    mesh = jax.sharding.Mesh(np.array(devices or jax.local_devices()), (AXIS,))
    # Copied first: a CPU can adopt a NumPy array's memory, which a donating step would overwrite.
    copies = jax.tree.map(np.array, tree)
    return jax.device_put(copies, jax.NamedSharding(mesh, jax.sharding.PartitionSpec()))
