"""Write a run's whole predictor as ONNX or StableHLO, and check the file against the live model."""

import contextlib
import dataclasses
import json
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

import psrmoe
from psrmoe import edge, runs
from psrmoe.base import progress
from psrmoe.base.errors import InputError
from psrmoe.base.files import replacing
from psrmoe.dsp.platforms import PLAIN, only_for
from psrmoe.models.network import Network
from psrmoe.serving import ownership
from psrmoe.serving.loading import Code, load
from psrmoe.serving.model import Model

log = logging.getLogger(__name__)

TOLERANCE = 1e-4
EDGE_FILE = "psrmoe_edge.py"
_PLATFORMS = ("cpu", "cuda", "tpu")
_OPSET = 21
Runner = Callable[[np.ndarray], np.ndarray]


def _facts(model: Model) -> dict[str, Any]:
    return {
        "format_version": edge.FORMAT_VERSION,
        "labels": model.labels,
        "rate_hz": model.rate_hz,
        "window": model.window,
        "reference": model.reference,
        "versions": {"psrmoe": psrmoe.__version__, "jax": jax.__version__},
    }


def _write_onnx(model: Model, path: Path) -> Runner:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import jax2onnx
        import onnx
        import onnxruntime
    except ImportError as error:
        raise InputError(f'ONNX needs {error.name}: pip install "psrmoe[onnx]"') from None
    with only_for(PLAIN), progress.quiet_stdout():
        graph = jax2onnx.to_onnx(
            model.predictor,
            [("batch", model.window)],
            model_name=model.network.spec.name,
            opset=_OPSET,
            input_names=["window"],
            output_names=["probabilities"],
        )

    def serialized(checksum: str) -> bytes:
        facts = _facts(model) | {"sha256": checksum}
        onnx.helper.set_model_props(graph, {key: json.dumps(v) for key, v in facts.items()})
        return graph.SerializeToString()

    path.write_bytes(serialized(edge.checksum(serialized(edge.NO_CHECKSUM))))
    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    return lambda windows: session.run(["probabilities"], {"window": windows})[0]


def _write_stablehlo(model: Model, path: Path) -> Runner:
    def probabilities(window: jax.Array) -> jax.Array:
        return model.predictor(window)

    window = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("batch"), model.window), np.float32)
    # Source locations would put this machine's paths into the file.
    with _setting("jax_traceback_in_locations_limit", 0):
        path.write_bytes(
            jax.export.export(jax.jit(probabilities), platforms=_PLATFORMS)(window).serialize()
        )
    return jax.export.deserialize(bytearray(path.read_bytes())).call


@contextlib.contextmanager
def _setting(name: str, value: object) -> Iterator[None]:
    before = jax.config.values[name]
    jax.config.update(name, value)
    try:
        yield
    finally:
        jax.config.update(name, before)


def _test_windows(model: Model) -> np.ndarray:
    """Noise with the training recordings' spectra, so that the classes vary, in several units."""
    rng, spectra = np.random.default_rng(0), np.array(model.reference["spectra"])
    spectra = spectra[np.linspace(0, len(spectra) - 1, 8).astype(int)]
    white = np.fft.rfft(rng.standard_normal((len(spectra), model.window)))
    bands = np.arange(white.shape[1]) * spectra.shape[1] // white.shape[1]
    windows = np.fft.irfft(white * np.sqrt(spectra[:, bands] + 0.3), model.window)
    return ((windows + 2) * np.logspace(-2, 2, len(windows))[:, None]).astype(np.float32)


def _in_float32(model: Model) -> Model:
    if (spec := model.network.spec).dtype == "float32":
        return model
    log.warning(f"The run computes in {spec.dtype}. Its export has the same weights, in float32.")
    network = Network(dataclasses.replace(spec, dtype="float32"))
    return Model(network, model.weights, model.labels, model.rate_hz, model.reference)


def export(
    run: Path, kind: str, out: Path, code: Code = None, with_edge: bool = False
) -> tuple[list[Path], float]:
    """The files written, and the export's largest error. If it fails, no file is changed."""
    if out.is_dir() or not out.absolute().parent.is_dir():
        raise InputError(f"Cannot write {out}: it is a folder, or there is no folder to hold it.")
    facts_file, edge_file = out.with_name(f"{out.name}.json"), out.with_name(EDGE_FILE)
    beside = {facts_file: ownership.is_facts} if kind == "stablehlo" else {}
    beside |= {edge_file: ownership.is_edge} if with_edge else {}
    for path in out, *beside:
        if runs.RunFolder(run).owns(path):
            raise InputError(f"{path} belongs to the run. Give --out another name.")
        ownership.require_replaceable(path, *filter(None, [beside.get(path)]))
    if out in beside:
        raise InputError(f"--edge writes {EDGE_FILE}. Give --out another name.")
    model = _in_float32(load(run, code))
    with contextlib.ExitStack() as files, jax.default_matmul_precision("highest"):
        windows, partial = _test_windows(model), files.enter_context(replacing(out))
        try:
            exported = {"onnx": _write_onnx, "stablehlo": _write_stablehlo}[kind](model, partial)
            answers = np.concatenate([exported(windows[:1]), exported(windows[1:])])
        except (InputError, OSError):
            raise
        except Exception as error:  # A converter raises whatever an operation that it lacks does.
            cause = f"{type(error).__name__}: {str(error)[:300]}"
            raise InputError(f"This model cannot be exported to {kind}: {cause}") from None
        if not (gap := float(np.abs(answers - model.probabilities(windows)).max())) <= TOLERANCE:
            raise InputError(
                f"This model cannot be exported to {kind}: the file's probabilities differ from "
                f"the live model's by {gap:.1e}, and the limit is {TOLERANCE:.0e}."
            )
        facts = _facts(model) | {"sha256": edge.checksum(partial.read_bytes())}
        for path in beside:
            text = ownership.edge_source() if path == edge_file else json.dumps(facts) + "\n"
            files.enter_context(replacing(path)).write_text(text, encoding="utf-8")
    return [out, *beside], gap
