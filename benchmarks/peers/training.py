"""Training in PyTorch as an expert would write it: all on the device, and on a GPU in one graph."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.jobs import CLASSES, SNRS_DB, Job
from benchmarks.peers import torch_paednet, torch_rgafnet
from benchmarks.peers.optimizers import Optimizer
from benchmarks.peers.torch_rgafnet import standardize

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# The precision that JAX has by default on a GPU. Unlike psrmoe, the peer need not be repeatable.
torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = True
torch.backends.cudnn.benchmark = True
_LAYOUTS = {"contiguous": torch.contiguous_format, "channels-last": torch.channels_last}
_MAPS_IN_CACHE = 8  # A CPU is several times faster on so many windows at a time.
WARM_UP = 3  # Steps before a graph is captured


def layouts(job: Job) -> list[str]:
    """Each memory layout, with each way to run the experts."""
    routed = job.model == "paednet" and job.denoiser != "none"
    ways = (", grouped", ", all experts") if routed else ("",)
    return [layout + way for layout, way in itertools.product(_LAYOUTS, ways)]


def network(job: Job, layout: str) -> nn.Module:
    peer: nn.Module
    if job.model == "paednet":
        peer = torch_paednet.PaEDNet(
            CLASSES, None if job.denoiser == "none" else "grouped" in layout
        )
    else:
        peer = torch_rgafnet.RGAFNet(CLASSES)
    for layer in peer.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.clone(
                memory_format=_LAYOUTS[layout.split(",")[0]]
            )
    return peer.to(DEVICE)


def view(job: Job, windows: Tensor) -> Tensor:
    if job.view == "lag":
        sizes = job.delay, job.dimension, job.rows, job.lags
        if DEVICE != "cpu":
            return torch_paednet.lag_map(windows, *sizes)
        return torch.cat([torch_paednet.lag_map(x, *sizes) for x in windows.split(_MAPS_IN_CACHE)])
    return torch_paednet.similarity_map(windows, job.delay, job.dimension)


def logits(job: Job, peer: nn.Module, windows: Tensor) -> Tensor:
    """From raw windows, averaged over the test-time views."""
    windows = standardize(windows)
    if job.model == "paednet":
        return peer(view(job, windows))
    views = torch.cat([windows.roll(5 * i, -1) * (-1) ** i for i in range(job.test_views)])
    return peer(views)[0].unflatten(0, (job.test_views, -1)).mean(0)


def add_noise(standard: Tensor, snr_db: Tensor) -> Tensor:
    return standard + torch.randn_like(standard) * (snr_db[:, None] * (-math.log(10) / 20)).exp()


class Feed:
    """It draws windows, and the random choices for each, from recordings on the device."""

    def __init__(self, job: Job, recordings: Sequence[np.ndarray]) -> None:
        self._job, lengths = job, np.array([len(x) for x in recordings])
        self._windows = (
            torch.from_numpy(np.concatenate(recordings)).to(DEVICE).unfold(0, job.window, 1)
        )
        self._firsts = torch.tensor(np.cumsum(lengths) - lengths, device=DEVICE)
        self._counts = torch.tensor(lengths - job.window + 1, device=DEVICE)
        self._snrs_db = torch.tensor(SNRS_DB, device=DEVICE)
        shares = (
            np.random.default_rng(0).beta(alpha := job.mixup or 1, alpha, 4096).astype(np.float32)
        )
        self._shares = torch.tensor(np.maximum(shares, 1 - shares), device=DEVICE)

    def draw(self) -> tuple[Tensor, ...]:
        job = self._job
        bits = torch.randint(2**30, (7, job.batch_size), device=DEVICE)
        label = bits[0] % CLASSES
        windows = self._windows[self._firsts[label] + bits[1] % self._counts[label]]
        snr_db = self._snrs_db[bits[2] % len(SNRS_DB)]
        snr_db = snr_db.masked_fill(bits[3] < int(job.clean_share * 2**30), torch.inf)
        if not job.mixup:
            return windows, label, snr_db
        shift = bits[4] % (2 * job.max_shift + 1) - job.max_shift
        return windows, label, snr_db, shift, 1 - 2 * (bits[5] % 2), self._shares[bits[6] % 4096]


def loss(
    job: Job, peer: nn.Module, clean: Tensor, label: Tensor, snr_db: Tensor, *more: Tensor
) -> Tensor:
    """That of the job's stage, on a draw."""
    if job.mixup:
        shift, sign, share = more
        times = (torch.arange(clean.shape[1], device=DEVICE) - shift[:, None]) % clean.shape[1]
        clean = clean.gather(1, times) * sign[:, None]
    clean = standardize(clean)
    noisy = standardize(add_noise(clean, snr_db))
    if job.mixup:
        target = (label[:, None] == torch.arange(CLASSES, device=DEVICE)).float()
        noisy, target = (torch.lerp(x.roll(-1, 0), x, share[:, None]) for x in (noisy, target))
        return torch_rgafnet.loss(peer, standardize(noisy), target, job.entropy_weight)
    if job.stage == "denoiser":
        denoiser = peer.get_submodule("denoiser")
        return torch_paednet.denoiser_loss(denoiser, view(job, noisy), view(job, clean))
    return functional.cross_entropy(peer(view(job, noisy)), label)


def learning_part(job: Job, peer: nn.Module) -> nn.Module:
    """It is set to train, and the rest is frozen."""
    part = peer.get_submodule(job.stage) if job.model == "paednet" else peer
    peer.eval().requires_grad_(False)
    return part.train().requires_grad_(True)


def stepper(
    job: Job, peer: nn.Module, feed: Feed, steps: int, compiled: bool
) -> Callable[[], None]:
    """Each call takes one of the stage's `steps`, and does not wait for a GPU."""
    optimizer = Optimizer(learning_part(job, peer), job, steps, compiled)
    objective = torch.compile(loss, dynamic=False) if compiled else loss

    def step() -> None:
        objective(job, peer, *feed.draw()).backward()
        optimizer.step()

    if DEVICE == "cpu":
        return step
    graph, calls, side = torch.cuda.CUDAGraph(), itertools.count(), torch.cuda.Stream()

    def replayed() -> None:
        if (number := next(calls)) < WARM_UP:
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                step()
            torch.cuda.current_stream().wait_stream(side)
            return
        if number == WARM_UP:
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                step()
        graph.replay()

    return replayed
