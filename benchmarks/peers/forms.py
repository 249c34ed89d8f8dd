"""Every form of each PyTorch peer: eager or compiled, in either layout, grouped or all experts."""

import itertools
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import timing
from benchmarks.ours import Job
from benchmarks.peers import numpy_maps, torch_paednet, torch_rgafnet
from benchmarks.peers.torch_rgafnet import standardize
from benchmarks.peers.weights import copy_weights
from psrmoe.models.paednet.sizes import MapView
from psrmoe.models.spec import ModelSpec
from psrmoe.training.batches import Draw

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_LAYOUTS = {"contiguous": torch.contiguous_format, "channels-last": torch.channels_last}
# The precision that JAX has by default on a GPU.
torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = True
torch.backends.cudnn.benchmark = True


def networks(spec: ModelSpec, weights: Mapping[str, np.ndarray]) -> Iterator[tuple[str, nn.Module]]:
    """The peer network in each layout and with each way to run experts, with `weights`."""
    ways = {", grouped": True, ", all experts": False} if spec.denoiser else {"": False}
    for (layout, memory_format), (way, grouped) in itertools.product(
        _LAYOUTS.items(), ways.items() if spec.name == "paednet" else [("", False)]
    ):
        peer: nn.Module
        if spec.name == "paednet":
            peer = torch_paednet.PaEDNet(spec.classes, grouped if spec.denoiser else None)
        else:
            peer = torch_rgafnet.RGAFNet(spec.classes)
        copy_weights(weights, peer)
        for layer in peer.modules():
            if isinstance(layer, nn.Conv2d):
                layer.weight.data = layer.weight.data.clone(memory_format=memory_format)
        yield layout + way, peer.to(DEVICE)


def _view(view: MapView, windows: Tensor) -> Tensor:
    if view.view == "lag":
        return torch_paednet.lag_map(windows, view.delay, view.dimension, view.rows, view.lags)
    return torch_paednet.similarity_map(windows, view.delay, view.dimension)


def batch_on_device(job: Job, draw: Draw) -> tuple[Tensor, Tensor, Tensor]:
    """The noisy windows, the clean ones and the targets, as psrmoe's step builds them."""
    clean, label, snr_db, _, shift, sign, partner, share = (
        torch.from_numpy(x).to(DEVICE) for x in draw
    )
    if job.augmentation.max_shift:
        times = (torch.arange(clean.shape[1], device=DEVICE) - shift[:, None]) % clean.shape[1]
        clean = clean.gather(1, times) * sign[:, None]
    clean = standardize(clean)
    noisy = standardize(clean + torch.randn_like(clean) * 10 ** (-snr_db[:, None] / 20))
    target = functional.one_hot(label.long(), job.spec.classes).float()
    if job.augmentation.mixup:
        noisy, target = (torch.lerp(x[partner], x, share[:, None]) for x in (noisy, target))
        noisy = standardize(noisy)
    return noisy, clean, target


def loss_of(spec: ModelSpec, peer: nn.Module) -> tuple[nn.Module, Callable[..., Tensor]]:
    """The part of `peer` that the first stage trains, and its loss on (noisy, clean, target)."""
    if spec.name == "rgafnet":
        return peer, lambda noisy, clean, target: torch_rgafnet.loss(peer, noisy, target)
    if spec.denoiser is None:
        return peer, lambda noisy, clean, target: functional.cross_entropy(
            peer(_view(spec.view, noisy)), target
        )
    denoiser = peer.get_submodule("denoiser")
    return denoiser, lambda noisy, clean, target: torch_paednet.denoiser_loss(
        denoiser, _view(spec.view, noisy), _view(spec.view, clean)
    )


def _step(job: Job, peer: nn.Module, compiled: bool) -> timing.Call:
    learning, loss = loss_of(job.spec, peer)
    loss = torch.compile(loss, dynamic=False) if compiled else loss
    optimizer = torch.optim.AdamW(learning.parameters(), 1e-3, fused=True)
    sampler, count = job.sampler(), itertools.count()

    def step() -> float:
        optimizer.zero_grad()
        value = loss(*batch_on_device(job, sampler.draw(job.batch_size, next(count))))
        value.backward()
        optimizer.step()
        return value.item()

    return step


def _modes(eager_only: bool) -> dict[str, bool]:
    # Past this many variants of one function, torch.compile would fall back to eager.
    torch._dynamo.config.recompile_limit = 64
    return {"eager": False} | ({} if eager_only else {"compiled": True})


def steps(job: Job, weights: Mapping[str, np.ndarray], eager_only: bool) -> dict[str, timing.Call]:
    return {
        f"PyTorch: {mode}, {form}": _step(job, peer, compiled)
        for mode, compiled in _modes(eager_only).items()
        for form, peer in networks(job.spec, weights)
    }


def step_flops(job: Job, weights: Mapping[str, np.ndarray]) -> int:
    """The matmul and convolution work of a step: the maps once, and the network three times."""
    _, peer = next(networks(job.spec, weights))
    batch = batch_on_device(job, job.sampler().draw(job.batch_size, 0))
    with torch.no_grad(), FlopCounterMode(display=False) as forward:
        loss_of(job.spec, peer)[1](*batch)
    with FlopCounterMode(display=False) as maps:
        for windows in batch[: 0 if job.spec.name == "rgafnet" else 2 if job.spec.denoiser else 1]:
            _view(job.spec.view, windows)
    return 3 * forward.get_total_flops() - 2 * maps.get_total_flops()


def predictor(
    spec: ModelSpec, peer: Callable, windows: np.ndarray, chunk: int
) -> Callable[[], np.ndarray]:
    """Raw windows to probabilities, `chunk` at a time. PaEDNet's maps are NumPy's."""
    view = spec.view

    @torch.no_grad()
    def predict() -> np.ndarray:
        if spec.name == "paednet":
            standard = numpy_maps.standardize(windows)
            maps = numpy_maps.lag_map(standard, view.delay, view.dimension, view.rows, view.lags)
            logits = [peer(x) for x in torch.from_numpy(maps).to(DEVICE).split(chunk)]
        else:
            logits = [
                peer(x)[0] for x in standardize(torch.from_numpy(windows).to(DEVICE)).split(chunk)
            ]
        return torch.cat(logits).softmax(-1).cpu().numpy()

    return predict


def predictors(
    spec: ModelSpec, weights: Mapping[str, np.ndarray], windows: np.ndarray, eager_only: bool
) -> dict[str, timing.Call]:
    """Each form at the chunk size that suits it best. Compiling also folds BatchNorm."""
    from torch._inductor import config

    config.freezing = True
    forms: dict[str, timing.Call] = {}
    for form, peer in networks(spec, weights):
        sizes = {str(n): predictor(spec, peer.eval(), windows, n) for n in (16, 64, len(windows))}
        timings = timing.interleave(sizes, rounds=1)
        chunk = int(min(timings, key=lambda size: timings[size].seconds))
        for mode, compiled in _modes(eager_only).items():
            module = torch.compile(peer, dynamic=False) if compiled else peer
            forms[f"PyTorch: {mode}, {form}, by {chunk}"] = predictor(spec, module, windows, chunk)
    return forms


def lag_maps(windows: np.ndarray, view: MapView, eager_only: bool) -> dict[str, timing.Call]:
    def form(compiled: bool, chunk: int) -> timing.Call:
        kernel = torch.compile(_view, dynamic=False) if compiled else _view
        x = torch.from_numpy(windows).to(DEVICE)
        return lambda: torch.cat([kernel(view, part) for part in x.split(chunk)])[0, 0, 0].item()

    return {
        f"PyTorch: {mode}, by {chunk}": form(compiled, chunk)
        for mode, compiled in _modes(eager_only).items()
        for chunk in (8, len(windows))
    }
