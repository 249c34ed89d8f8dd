import os

import pytest

from psrmoe.base import compiling, devices


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ("", True),
        ("--xla_dump_to=here", True),
        ("--xla_backend_extra_options=mine", False),
        ("flags.txt", False),
    ],
)
def test_the_compilers_flag_is_added_once_and_yields_to_the_user(monkeypatch, given, added):
    monkeypatch.setenv("XLA_FLAGS", given)
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    for _ in range(2):
        devices.use_all_cores()
    flags = os.environ["XLA_FLAGS"]
    assert flags.startswith(given) and flags.count("disable_loop_unrolling") == added


def test_threads_share_an_operation_only_if_a_core_is_spare(monkeypatch):
    monkeypatch.setattr(compiling.jax, "default_backend", lambda: "cpu")
    monkeypatch.setattr(devices, "cores", lambda: 4)
    assert compiling.options(4)["xla_cpu_multi_thread_eigen"] is False
    assert "xla_cpu_multi_thread_eigen" not in compiling.options(2)
