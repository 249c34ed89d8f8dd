"""Join the processes of one run, on one host or several."""

import ipaddress
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import jax

from psrmoe.errors import InputError

# A process that has lost a peer gives up after this long.
_HEARTBEAT_TIMEOUT_S = 30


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


def join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Connect to the other processes. With no arguments, Slurm or a TPU pod supplies them."""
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
