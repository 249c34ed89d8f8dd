"""Two processes on loopback, with no training."""

import os
import signal
import socket
import subprocess
import sys

import pytest

from psrmoe import InputError
from psrmoe.base import hosts

PROGRAM = """
import os, sys, time
import jax, jax.experimental.multihost_utils
from psrmoe.base import hosts
from psrmoe.base import devices
from psrmoe.training import parallel

me = int(sys.argv[2])
os.sched_getaffinity = lambda pid: range(8)
devices.accelerators = lambda: ("gpu", 4)
hosts.join(sys.argv[1], 2, me, batch_size=32)
count, gpus = jax.local_device_count(), jax.config.values["jax_cuda_visible_devices"]
# Gloo gives up on a peer that is late, so none of the waiting may be left to it.
jax.experimental.multihost_utils.process_allgather = None
time.sleep(me)
parallel.require_agreement("run", "the same")
print(count, gpus, flush=True)
time.sleep(60)
"""


def test_processes_share_a_host_wait_for_each_other_and_obey_sigterm():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", PROGRAM, address, str(i)],
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        for i in range(2)
    ]
    try:
        lines = [next(x for x in process.stdout if "Gloo" not in x) for process in processes]
        assert lines == ["4 0,1\n", "4 2,3\n"]
        processes[1].terminate()
        assert processes[1].wait(20) == -signal.SIGTERM
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def test_more_processes_than_gpus_are_refused():
    with pytest.raises(InputError, match="3 processes on one host cannot share its 2 GPUs"):
        hosts.gpus_of(0, 3, 2)
