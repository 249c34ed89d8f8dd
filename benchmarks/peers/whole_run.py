"""An expert's whole PaEDNet run in PyTorch: read, train both stages, test. It imports no JAX.

Its argument is JSON for `main`, and it prints each seed's lowest accuracy as JSON.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from benchmarks import jobs
from benchmarks.peers import training
from benchmarks.peers.torch_rgafnet import standardize


def _cwru(files: Mapping[str, int]) -> list[np.ndarray]:
    """From each file and the factor by which it is sampled too fast."""
    from scipy import io, signal

    recordings = []
    for path, factor in files.items():
        (samples,) = (x for name, x in io.loadmat(path).items() if name.endswith("DE_time"))
        recordings.append(signal.resample_poly(samples.ravel(), 1, factor).astype(np.float32))
    return recordings


@torch.no_grad()
def _accuracy(job: jobs.Job, peer: nn.Module, stretches: list[np.ndarray], snr_db: float) -> float:
    windows = [torch.from_numpy(x).unfold(0, job.window, job.window) for x in stretches]
    labels = torch.cat([torch.full([len(x)], label) for label, x in enumerate(windows)])
    clean = standardize(torch.cat(windows).to(training.DEVICE)).repeat(jobs.TEST_DRAWS, 1)
    noisy = training.add_noise(clean, torch.full([len(clean)], snr_db, device=training.DEVICE))
    chunks = noisy.split(32 if training.DEVICE == "cpu" else 1024)
    guesses = torch.cat([training.logits(job, peer.eval(), x).argmax(1) for x in chunks]).cpu()
    return (guesses == labels.repeat(jobs.TEST_DRAWS)).float().mean().item()


def main(
    job: Mapping[str, Any],
    layout: str,
    seeds: Sequence[int],
    snrs_db: Sequence[float] = jobs.SNRS_DB,
    files: Mapping[str, int] | None = None,
    compiled: bool = False,
) -> list[float]:
    whole = jobs.Job(**job)
    recordings = _cwru(files) if files else whole.recordings()
    parts = [
        [x[start:stop] for x, (start, stop) in zip(recordings, spans, strict=True)]
        for spans in jobs.in_time(recordings)
    ]
    feed, scores = training.Feed(whole, parts[0]), []
    for seed in seeds:
        torch.manual_seed(seed)
        peer = training.network(whole, layout)
        for stage, steps in ("denoiser", whole.denoiser_steps), ("classifier", whole.steps):
            step = training.stepper(whole.but(stage=stage), peer, feed, steps, compiled)
            for _ in range(steps):
                step()
        scores.append(min(_accuracy(whole, peer, parts[2], snr_db) for snr_db in snrs_db))
    return scores


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
