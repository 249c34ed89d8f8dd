"""Each script in examples/, as it is written."""

import runpy

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.trains


def numbers(output):
    return [
        float(line.split()[-1].rstrip("%"))
        for line in output.splitlines()
        if line[-1] in "%0123456789"
    ]


EXPECTED = {
    "own_model.py": lambda output: output == "",  # A class alone, which other tests train
    "own_loss.py": lambda output: numbers(output)[0] > 90,
    "own_denoiser.py": lambda output: numbers(output)[1] < 0.9 * numbers(output)[0],
    "train_on_arrays.py": lambda output: numbers(output)[0] > 90 and "Verdict: ball" in output,
    "scikit_learn.py": lambda output: numbers(output)[0] > 90,
    "fine_tune.py": lambda output: numbers(output)[0] > 80,
    "layers_and_maps.py": lambda output: output.endswith("True\n"),
}


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("examples/*.py")))
def test_an_example_runs_and_leaves_nothing_behind(name, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    output = capsys.readouterr().out
    assert EXPECTED[name](output), output
    assert not list(tmp_path.iterdir())
