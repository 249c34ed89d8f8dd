import json
import subprocess
import sys

import pytest

from psrmoe.layers.conv_gpu import MIX_FORMS
from tests.helpers import ROOT


@pytest.mark.trains
def test_it_runs_whole_at_a_tiny_size_with_only_the_core_libraries(tmp_path, core_libraries_only):
    command = [sys.executable, ROOT / "benchmarks/accelerator.py", "--tiny"]
    subprocess.run(command, cwd=tmp_path, env=core_libraries_only, check=True)
    results = json.loads((tmp_path / "accelerator.json").read_text())
    rows, runs = results["steps"], results["whole_runs"]
    assert [row for row in [*rows, *runs.values()] if "error" in row] == []
    assert {row["name"] for row in rows if row["mode"] == "ours"} == set(MIX_FORMS)
    assert all(0 < row["step_s"] < 60 for row in rows)
    assert results["resume_is_exact"] and runs["resumed"]["result"]["resumed_from_step"] > 0
    assert runs["resumed"]["result"]["gap_to_cpu"]["highest"] < 1e-5
    assert len(runs["together, warm"]["result"]["accuracy"]) == 2
