"""psrmoe's optimisers and schedule in PyTorch, with nothing that a CUDA graph cannot hold."""

import collections
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.jobs import Job


def _factor(gram: Tensor) -> Tensor:
    factor = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
    return factor + 3.4445 * torch.eye(gram.shape[1], device=gram.device)


def _unit(x: Tensor) -> Tensor:
    return x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-12)


def _orthogonalize(x: Tensor) -> Tensor:
    if x.shape[1] > x.shape[2]:
        return _orthogonalize(x.mT).mT
    x = _unit(x)
    for _ in range(3):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x


def _whitened(stack: Tensor, taps: int) -> Tensor:
    """`[kernels, outputs, inputs * taps]`, along the taps and then the inputs."""
    stack = stack.unflatten(2, (-1, taps))
    for axis in 3, 2:
        moved = stack.movedim(axis, 1)
        x = _unit(moved.flatten(2))
        first = _factor(gram := x @ x.mT)
        root = _factor(first @ gram @ first) @ first
        stack = (root @ root @ x).reshape(moved.shape).movedim(1, axis)
    return stack.flatten(2)


class Optimizer:
    """Fused AdamW. Under Muon, kernels are stacked by size: `torch.optim.Muon` takes no kernels."""

    def __init__(self, part: nn.Module, job: Job, steps: int, compiled: bool) -> None:
        convs = (layer for layer in part.modules() if isinstance(layer, nn.Conv2d))
        self._kernels = [conv.weight for conv in convs if job.optimizer != "adamw"]
        whitens = job.optimizer == "whitened"
        self._gain, self._momentum = (1, 0.75) if whitens else (3, 0.9)
        self._momenta = [torch.zeros_like(kernel) for kernel in self._kernels]
        rest = [p for p in part.parameters() if not any(p is kernel for kernel in self._kernels)]
        device, warmup = rest[0].device, int(job.warmup_share * steps)
        rising = torch.linspace(1 / (warmup + 1), 1, warmup + 1)[:-1]
        steady = torch.ones(int(job.steady_share * (steps - warmup)))
        falling = (1 + torch.linspace(0, math.pi, steps - warmup - len(steady) + 1).cos()) / 2
        self._schedule = job.learning_rate * torch.cat([rising, steady, falling]).to(device)
        self._count, self._rate = torch.zeros(1, device=device).long(), self._schedule[0].clone()
        self._adamw = torch.optim.AdamW(
            rest,
            self._rate,
            (self._momentum, 0.999),
            weight_decay=job.weight_decay,
            fused=True,
            capturable=rest[0].is_cuda,
        )
        self._decay, self._part = job.weight_decay, part
        self._groups = collections.defaultdict(list)
        for i, kernel in enumerate(self._kernels):
            # psrmoe keeps a stem, which has one row and one input, as a matrix.
            taps = kernel[0, 0].numel() if whitens and kernel.shape[1:3] != (1, 1) else 1
            self._groups[taps, kernel[0].numel().bit_length(), len(kernel)].append(i)
        self._muon = torch.compile(self._muon_step, dynamic=False) if compiled else self._muon_step

    def _muon_step(self, gradients: list[Tensor]) -> None:
        torch._foreach_lerp_(self._momenta, gradients, 1 - self._momentum)
        nesterov = torch._foreach_lerp(gradients, self._momenta, self._momentum)
        for (taps, *_), members in self._groups.items():
            matrices = [nesterov[i].flatten(1) for i in members]
            most = max(matrix.shape[1] for matrix in matrices)
            stack = torch.stack([functional.pad(m, (0, most - m.shape[1])) for m in matrices])
            stack = _whitened(stack, taps) if taps > 1 else stack
            for i, matrix, update in zip(members, matrices, _orthogonalize(stack), strict=True):
                kernel, scale = self._kernels[i], 0.2 * math.sqrt(max(matrix.shape))
                update = update[:, : matrix.shape[1]].reshape(kernel.shape)
                kernel.addcmul_(
                    update.add(kernel, alpha=self._decay / scale),
                    self._rate,
                    value=-self._gain * scale,
                )

    @torch.no_grad()
    def step(self) -> None:
        self._rate.copy_(self._schedule.index_select(0, self._count)[0])
        self._count.add_(1).clamp_(max=len(self._schedule) - 1)
        self._adamw.step()
        if self._kernels:
            self._muon([kernel.grad for kernel in self._kernels])  # type: ignore[misc]
        self._part.zero_grad()
