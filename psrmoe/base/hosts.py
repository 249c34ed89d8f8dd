"""Join the processes of one run, on one host or several."""

import ipaddress
import itertools
import json
import logging
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax

from psrmoe.base import devices
from psrmoe.base.errors import InputError

# A process that has lost a peer gives up after this long.
_HEARTBEAT_TIMEOUT_S = 30
# A peer that is alive may take this long to download and prepare its data.
_PATIENCE_MS = 24 * 3600 * 1000
_meetings = itertools.count()


def exchange(value: Any) -> list[Any]:
    """Wait for every process, and get each one's `value`, which JSON must be able to hold.

    This goes through the coordinator. Gloo would give up on a peer that is 30 s behind.
    """
    from jax._src.distributed import global_state as state

    if state.client is None:
        return [value]
    meeting = f"psrmoe/{next(_meetings)}"
    state.client.key_value_set(f"{meeting}/{state.process_id}", json.dumps(value))
    keys = (f"{meeting}/{i}" for i in range(state.num_processes))
    return [json.loads(state.client.blocking_key_value_get(key, _PATIENCE_MS)) for key in keys]


def gpus_of(rank: int, sharing: int, gpus: int) -> list[int]:
    """The GPUs of one of the processes that see the same ones."""
    if (each := gpus // sharing) == 0:
        raise InputError(f"{sharing} processes on one host cannot share its {gpus} GPUs.")
    return list(range(rank * each, (rank + 1) * each))


def _share_host(batch_size: int) -> None:
    """Take this process's part of its host's cores or GPUs."""
    from jax._src.distributed import global_state as state

    def sharers(resource: object) -> list[int]:
        everyone = exchange([socket.gethostname(), resource])
        return [i for i, theirs in enumerate(everyone) if theirs == everyone[state.process_id]]

    affinity = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    # Under pmap, every process has the same number of devices.
    cores = min(exchange(devices.cores() // len(sharers(affinity))))
    devices.use_cores(cores, max(1, batch_size // state.num_processes))
    assigned = jax.config.values["jax_cuda_visible_devices"]  # By Slurm, or by the user
    ranks = sharers([os.environ.get("CUDA_VISIBLE_DEVICES"), assigned])
    if len(ranks) > 1 and assigned == "all" and (found := devices.accelerators())[0] == "gpu":
        own = ",".join(map(str, gpus_of(ranks.index(state.process_id), len(ranks), found[1])))
        for setting in "jax_cuda_visible_devices", "jax_rocm_visible_devices":
            jax.config.update(setting, own)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _keep_collectives_on(host: str) -> None:
    """Gloo listens on the host name's address, and JAX has no setting to say otherwise."""
    from jax._src import distributed, xla_bridge
    from jax._src.lib import _jax
    from jax.extend.backend import register_backend_factory

    def client() -> object:
        collectives = _jax.make_gloo_tcp_collectives(distributed.global_state.client, hostname=host)  # type: ignore[arg-type]
        return xla_bridge.make_cpu_client(collectives)

    register_backend_factory("cpu", client, priority=0, fail_quietly=False)  # type: ignore[arg-type]


def _connect(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    given = [value is not None for value in (coordinator, processes, process_id)]
    if any(given) and not all(given):
        raise InputError("--coordinator, --processes and --process_id go together.")
    if coordinator is None:
        try:
            jax.distributed.initialize(heartbeat_timeout_seconds=_HEARTBEAT_TIMEOUT_S)
        except ValueError:
            raise InputError(
                "--distributed found no Slurm job, MPI job or TPU pod. "
                "Give --coordinator, --processes and --process_id."
            ) from None
        return
    host, _, port = coordinator.rpartition(":")
    if not host or not port.isdecimal():
        raise InputError(f"--coordinator must be HOST:PORT, not {coordinator!r}.")
    if process_id not in range(processes or 0):
        raise InputError(
            f"--process_id counts from 0, and must be below --processes ({processes})."
        )
    # Processes that meet on loopback open no port to the network.
    local = _is_loopback(host)
    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator if local else None,
        heartbeat_timeout_seconds=_HEARTBEAT_TIMEOUT_S,
    )
    if local:
        _keep_collectives_on(host)


def join(
    coordinator: str | None, processes: int | None, process_id: int | None, batch_size: int
) -> None:
    """Connect to the other processes. With no address, Slurm or a TPU pod supplies one."""
    # That service would catch SIGTERM. A run needs no notice, as it can be killed at any point.
    jax.config.update("jax_enable_preemption_service", False)
    _connect(coordinator, processes, process_id)
    _share_host(batch_size)


@contextmanager
def leaving_on_error() -> Iterator[None]:
    """Exit at once on an error. A normal exit would wait for peers that are still training."""
    try:
        yield
    except Exception as error:
        if jax.process_count() == 1:
            raise
        logging.shutdown()
        print(f"error in process {jax.process_index()}: {error}", file=sys.stderr, flush=True)
        os._exit(1)
