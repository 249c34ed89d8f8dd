import hashlib
import json

import jax
import numpy as np
import onnxruntime
import pytest

import psrmoe
from psrmoe import edge, runs
from psrmoe.data.manifest import PAEDNET_ADDITIONS
from psrmoe.dsp import spectra
from psrmoe.dsp.platforms import PLAIN, only_for
from psrmoe.models.paednet.sizes import MapView
from psrmoe.runs import reference
from psrmoe.runs.setup import Experiment
from psrmoe.serving import export
from tests.helpers import ROOT, config, contents, flip_bit, lively_weights


def untrained_run(spec, path, settings=None):
    experiment, folder = Experiment.prepare(config(spec, settings)), runs.RunFolder(path)
    weights = lively_weights(experiment.network)
    stored = {
        "data": reference.describe_data(experiment.task.data, experiment.task.split, [0], 0.1),
        "probe": reference.probe(experiment.network, weights),
    }
    with folder.claim(experiment.record):
        folder.save_model(weights)
        folder.save_reference(stored)
    return folder.path


@pytest.mark.parametrize("spec", ["paednet:demo", "rgafnet:demo", "best:demo"])
def test_both_exports_match_the_live_model_at_two_batch_sizes(spec, cli, tmp_path):
    in_two_pieces = PAEDNET_ADDITIONS | {"data.window": 5000}
    run = untrained_run(spec, tmp_path / "run", in_two_pieces if "paednet" in spec else {})
    cli("export", run, "--format=onnx", "--out", tmp_path / "m.onnx")
    cli("export", run, "--format=stablehlo", "--out", tmp_path / "m.hlo")
    model, session = psrmoe.load(run), onnxruntime.InferenceSession(tmp_path / "m.onnx")
    exported = jax.export.deserialize(bytearray((tmp_path / "m.hlo").read_bytes()))
    # The tones wander above faint noise, since `psr.line_limit` would leave little of steady ones.
    rng, pitches = np.random.default_rng(0), np.linspace(0, 3, 7)[:, None]
    tones = np.sin(rng.normal(pitches, 0.05, (7, model.window)).cumsum(axis=1))
    x = (tones + rng.normal(3, 0.01, tones.shape)).astype(np.float32)
    live = model.probabilities(x)
    assert np.ptp(live, axis=0).max() > 20 * export.TOLERANCE
    for rows in slice(1), slice(7):
        (onnx,) = session.run(["probabilities"], {"window": x[rows]})
        np.testing.assert_allclose(onnx, live[rows], atol=1e-4)
        np.testing.assert_allclose(exported.call(x[rows]), live[rows], atol=1e-4)
    assert exported.platforms == ("cpu", "cuda", "tpu")
    metadata = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    beside = json.loads((tmp_path / "m.hlo.json").read_text())
    assert beside["sha256"] == hashlib.sha256((tmp_path / "m.hlo").read_bytes()).hexdigest()
    assert metadata == beside | {"sha256": metadata["sha256"]}
    assert beside["versions"]["jax"] == jax.__version__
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
    with only_for(PLAIN):
        power = jax.jit(spectra.power_spectrum)(x)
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
    (out / "old").touch()
    error = cli(
        "export", run, "--code", code, "--format", kind, "--out", out / "old", "--edge", status=1
    ).err
    assert f"cannot be exported to {kind}" in error
    assert {path.name: path.read_text() for path in out.iterdir()} == {"old": ""}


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


def test_an_export_replaces_only_what_an_export_wrote(spectrum_run, cli, tmp_path):
    def export_to(name, status=0):
        flags = "--format=stablehlo", "--edge", "--out", name
        return cli("export", spectrum_run.path, *flags, status=status).err

    assert "belongs to the run" in export_to(spectrum_run.path / "metrics", 1)
    for name, out in ("pump.wav", "pump.wav"), ("m.json", "m"), ("psrmoe_edge.py", "m"):
        (tmp_path / name).write_text('{"mine": 1}')
        assert f"{name} exists, and is not as an export wrote it" in export_to(tmp_path / out, 1)
        assert contents(tmp_path) == {tmp_path / name: b'{"mine": 1}'}
        (tmp_path / name).unlink()
    export_to(tmp_path / "m")
    export_to(tmp_path / "m")
    module = tmp_path / "psrmoe_edge.py"
    module.write_text(module.read_text().replace("_EVIDENCE = 4", "_EVIDENCE = 5"))
    assert "psrmoe_edge.py exists" in export_to(tmp_path / "m", 1)


def test_an_onnx_file_with_a_changed_bit_is_refused(spectrum_run, cli, tmp_path):
    cli("export", spectrum_run.path, "--out", path := tmp_path / "m.onnx")
    assert edge.Diagnoser.from_onnx(path).window == 1024
    flip_bit(path, 0.2)
    with pytest.raises(ValueError, match=r"has changed since it was exported|is damaged"):
        edge.Diagnoser.from_onnx(path)


@pytest.mark.parametrize("view", ["lag", "resized", "full"])
def test_every_view_of_the_map_converts_to_onnx(view):
    import jax2onnx

    maps = MapView(view, delay=2, dimension=3, rows=2, lags=16, size=24)
    with only_for(PLAIN):
        graph = jax2onnx.to_onnx(maps.__call__, [("batch", 150)], input_names=["x"])
    x = np.random.default_rng(0).standard_normal((3, 150), np.float32)
    (found,) = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"x": x})
    np.testing.assert_allclose(found, maps(x), atol=1e-5)
