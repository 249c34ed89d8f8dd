import gc
import os
import socket
from pathlib import Path

import hypothesis
import jax
import pytest
import threadpoolctl

jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_numpy_rank_promotion", "raise")
# GPUs and TPUs round matmuls by default, which the comparisons with references would see.
jax.config.update("jax_default_matmul_precision", "highest")
# Compiling takes most of the tests' time, so XLA does as little as it can. A test that `trains`
# runs its programs often enough for the first level of optimisation to pay.
os.environ["XLA_FLAGS"] = (
    "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true"
)
if jax.__version_info__ < (0, 11):  # A later XLA lacks the older emitters, which compile faster.
    os.environ["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"
# The workers fill the cores, so a library's own threads would only wait for each other.
os.environ.update(PJRT_NPROC="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
threadpoolctl.threadpool_limits(1)
gc.set_threshold(100_000)  # As the command line does

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=25
)
hypothesis.settings.load_profile("seeded")

REAL_DATA = os.environ.get("PSRMOE_DATA") and Path(os.environ["PSRMOE_DATA"]).absolute()


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test touches the user's cache, or their data unless it asks, or a host but this one."""
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        if host != "127.0.0.1":
            pytest.fail(f"A test tried to reach {host}.")
        return resolve(host, *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        # Every worker and every process that they start shares the compiled programs.
        base = tmp_path_factory.getbasetemp()
        shared = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base
        patch.setenv("PSRMOE_CACHE", str(shared / "cache"))
        patch.setenv("ORT_DISABLE_TELEMETRY", "1")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.delenv("PSRMOE_DATA", raising=False)
        patch.setattr(socket, "getaddrinfo", loopback_only)
        from psrmoe.base import cache
        from psrmoe.training import parallel

        cache.cache_compiled_programs()
        # Four devices on two busy cores mostly wait for each other. Runs in processes of their
        # own, and the tests of a step, use several.
        patch.setattr(parallel, "devices_for", lambda batch_size: jax.local_devices()[:1])
        patch.setattr("psrmoe.runs.setup._VALIDATION_WINDOWS", 256)
        yield


def pytest_collection_modifyitems(items):
    """The long tests go first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: not item.get_closest_marker("trains"))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    jax.config.update("jax_disable_most_optimizations", not item.get_closest_marker("trains"))


@pytest.fixture
def real_data(monkeypatch):
    """Given the folders that a test needs, returns `PSRMOE_DATA`, or skips the test."""

    def need(*folders):
        if not REAL_DATA or not all((REAL_DATA / folder).is_dir() for folder in folders):
            pytest.skip(f"needs PSRMOE_DATA with {', '.join(folders)}")
        monkeypatch.setenv("PSRMOE_DATA", str(REAL_DATA))
        return REAL_DATA

    return need


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process. Returns its output, if it has the expected status."""
    from psrmoe import main

    monkeypatch.setattr(main.progress, "show_messages", lambda level: None)

    def run(*arguments, status=0):
        capsys.readouterr()
        actual, output = main.main(list(map(str, arguments))), capsys.readouterr()
        assert actual == status, output
        return output

    return run


@pytest.fixture(scope="session")
def spectrum_run(tmp_path_factory, isolated):
    """A finished run on the simulated rig."""
    from psrmoe import experiment
    from tests.helpers import config

    settings = {"train.steps": 150, "train.validate_every": 150}
    return experiment.run(
        config("baseline:spectrum,demo", settings), tmp_path_factory.mktemp("spectrum")
    )
