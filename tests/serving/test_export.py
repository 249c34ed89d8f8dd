import json

import jax
import numpy as np
import onnxruntime
import pytest

import psrmoe
from psrmoe import runs
from psrmoe.dsp import descriptors
from psrmoe.dsp.platforms import plain_only
from psrmoe.experiment import Experiment
from psrmoe.serving import export, reference
from tests.helpers import ROOT, config, lively_weights


def untrained_run(spec, path, settings=None):
    experiment, folder = Experiment.prepare(config(spec, settings)), runs.RunFolder(path)
    weights = lively_weights(experiment.network)
    stored = {
        "data": reference.describe_data(experiment.data, experiment.split, [0], 0.1),
        "probe": reference.probe(experiment.network, weights),
    }
    with folder.claim(runs.describe_run(experiment.config.to_dict(), experiment.data)):
        folder.save_model(weights, stored)
    return folder.path


@pytest.mark.parametrize("spec", ["paednet:demo", "rgafnet:demo", "baseline:wdcnn,demo"])
def test_both_exports_match_the_live_model_at_two_batch_sizes(spec, cli, tmp_path):
    run = untrained_run(spec, tmp_path / "run")
    cli("export", run, "--format=onnx", "--out", tmp_path / "m.onnx")
    cli("export", run, "--format=stablehlo", "--out", tmp_path / "m.hlo")
    model, session = psrmoe.load(run), onnxruntime.InferenceSession(tmp_path / "m.onnx")
    exported = jax.export.deserialize(bytearray((tmp_path / "m.hlo").read_bytes()))
    tones = np.sin(np.outer(np.linspace(0.2, 3, 7), np.arange(model.window)))
    x = (tones + np.random.default_rng(0).normal(3, 0.3, tones.shape)).astype(np.float32)
    live = model.probabilities(x)
    assert np.ptp(live, axis=0).max() > 20 * export.TOLERANCE
    for rows in slice(1), slice(7):
        (onnx,) = session.run(["probabilities"], {"window": x[rows]})
        np.testing.assert_allclose(onnx, live[rows], atol=1e-4)
        np.testing.assert_allclose(exported.call(x[rows]), live[rows], atol=1e-4)
    assert exported.platforms == ("cpu", "cuda", "tpu")
    metadata = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert metadata == json.loads((tmp_path / "m.hlo.json").read_text())
    assert [metadata[k] for k in ("labels", "rate_hz", "window")] == [
        model.labels,
        12_000,
        model.window,
    ]
    for name in "m.onnx", "m.hlo":
        assert b"site-packages" not in (tmp_path / name).read_bytes()


@pytest.mark.parametrize("samples", [2048, 1100, 101])
def test_the_exported_spectrum_is_the_ffts(samples):
    x = np.random.default_rng(0).standard_normal((2, samples), np.float32)
    with plain_only(True):
        power = jax.jit(descriptors.power_spectrum)(x)
    np.testing.assert_allclose(power, np.abs(np.fft.rfft(x)) ** 2 / samples, atol=1e-4)


@pytest.mark.parametrize("kind", ["onnx", "stablehlo"])
def test_a_model_that_cannot_be_exported_says_so_and_changes_no_file(kind, cli, tmp_path):
    source = (ROOT / "examples/own_model.py").read_text()
    callback = "jax.pure_callback(abs, jax.ShapeDtypeStruct(windows.shape, 'float32'), windows)"
    (tmp_path / "m.py").write_text(
        source.replace("self.features(windows)", f"self.features({callback})")
    )
    code, out = f"{tmp_path / 'm.py'}:TinyCNN", tmp_path / "out"
    run = untrained_run("baseline:custom,demo", tmp_path / "run", {"model.code": code})
    out.mkdir()
    (out / "old").write_text("kept")
    error = cli(
        "export", run, "--code", code, "--format", kind, "--out", out / "old", "--edge", status=1
    ).err
    assert f"cannot be exported to {kind}" in error
    assert {path.name: path.read_text() for path in out.iterdir()} == {"old": "kept"}


def test_a_file_that_differs_from_the_model_is_not_written(
    spectrum_run, cli, tmp_path, monkeypatch
):
    write = export._write_stablehlo

    def slightly_off(model, path):
        exported = write(model, path)
        return lambda windows: exported(windows) + 3e-4

    monkeypatch.setattr(export, "_write_stablehlo", slightly_off)
    flags = "export", spectrum_run.path, "--format=stablehlo", "--out"
    assert "differ from the live model's by 3.0e-04" in cli(*flags, tmp_path / "m", status=1).err
    assert not list(tmp_path.iterdir())
    assert "belongs to the run" in cli(*flags, spectrum_run.path / "config.json", status=1).err
