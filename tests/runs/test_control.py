import pytest

from psrmoe.configs.keys import flatten
from psrmoe.configs.loading import load_config
from psrmoe.studies import plans, results
from psrmoe.studies.spreadsheets import spreadsheets
from tests.helpers import OWN_MODEL, flags, metrics_of

SHORT = {"train.steps": 6, "data.window": 256, "noise.train_kinds": "white"}
SHORT |= {"noise.test_snr_db": -6, "noise.test_draws": 1, "train.batch_size": 8}


def test_the_control_beside_a_model_is_the_one_that_its_own_command_trains(cli, tmp_path):
    settings = flags(SHORT | {"train.control": True})
    own = "--config=baseline:custom,demo", f"--config.model.code={OWN_MODEL}"
    printed = cli("train", *own, *settings, "--workdir", tmp_path / "model").out
    cli("train", "--config=baseline:spectrum,demo", *settings, "--workdir", tmp_path / "alone")
    model, alone = metrics_of(tmp_path / "model"), metrics_of(tmp_path / "alone")
    assert model["control"] == alone["test"] != model["test"] and alone["control"] == []
    (line,) = (line for line in printed.splitlines() if line.startswith("spectrum control"))
    assert line.split()[3:] == [f"{100 * row['accuracy']:.2f}" for row in alone["test"]]
    header, *rows = spreadsheets(results.collect(tmp_path))["results.csv"]
    by_model = {row[4]: dict(zip(header, row, strict=True)) for row in rows if row[7] == -6}
    assert by_model["TinyCNN"]["control_accuracy"] == by_model["spectrum"]["accuracy"]
    assert by_model["TinyCNN"]["difference"] == pytest.approx(
        by_model["TinyCNN"]["accuracy"] - by_model["spectrum"]["accuracy"], abs=1e-3
    )


def test_own_recordings_get_a_control_unless_their_sweep_has_a_row_for_it(tmp_path):
    (manifest := tmp_path / "m.csv").touch()
    (plan,) = plans.make_plans(["noise:own"], {"data.manifest": str(manifest)}, [0])
    assert not any(run.config.train.control for run in plan.runs)
    for run, name in zip(plan.runs[:-1:2], ("best", "rgafnet", "paednet"), strict=True):
        usual = flatten(load_config(f"{name}:own"))
        differing = {key for key, value in flatten(run.config).items() if value != usual[key]}
        tested = {"noise.test_kinds", "noise.test_snr_db", "data.manifest", "data.split"}
        assert differing == {"train.control", *tested}
