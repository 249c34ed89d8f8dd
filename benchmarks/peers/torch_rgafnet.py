"""RGAF-Net in PyTorch. Attributes are named as in psrmoe, so that weights can be copied by name.

Signals are images one pixel high, as only 2-D layers have PyTorch's channels-last layout.
"""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

BANDS, DESCRIPTORS, BRANCH_WIDTHS = 16, 21, (64, 32, 16)


def _conv(inputs: int, outputs: int, taps: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, (1, taps), padding=(0, taps // 2), bias=False)


class MLP(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(inputs, hidden), nn.Linear(hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.hidden(x).relu_())


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.first_norm = _conv(inputs, outputs, 3), nn.BatchNorm2d(outputs)
        self.second, self.second_norm = _conv(outputs, outputs, 3), nn.BatchNorm2d(outputs)
        self.shortcut = _conv(inputs, outputs, 1) if inputs != outputs else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        y = self.second_norm(self.second(self.first_norm(self.first(x)).relu_()))
        return (y + self.shortcut(x)).relu_()


class Path(nn.Module):
    def __init__(self, stride: int, taps: int, pool: int, blocks: tuple[int, ...]) -> None:
        super().__init__()
        width, self.pool, self.stride = 16, pool, stride
        self.branches = nn.ModuleList(
            nn.Conv2d(1, width, (1, k), (1, stride), bias=False) for k in BRANCH_WIDTHS
        )
        self.interactions = nn.ModuleList(_conv(width, width, taps) for _ in range(3 * bool(taps)))
        self.norm = nn.BatchNorm2d(3 * width)
        widths = itertools.pairwise((3 * width, *blocks))
        self.blocks = nn.ModuleList(itertools.starmap(ResidualBlock, widths))

    def forward(self, windows: Tensor) -> Tensor:
        branches = []
        for branch, taps in zip(self.branches, BRANCH_WIDTHS, strict=True):
            margin = (taps - self.stride) // 2
            branches.append(branch(functional.pad(windows[:, None, None], (margin, margin))))
        for i, conv in enumerate(self.interactions):
            branches[i] = branches[i] + conv(branches[i])
        x = functional.max_pool2d(self.norm(torch.cat(branches, 1)), (1, self.pool)).relu()
        for i, block in enumerate(self.blocks):
            x = block(functional.max_pool2d(x, (1, 2)) if i else x)
        return x.mean((2, 3))


def standardize(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], eps=1e-30)


def describe(x: Tensor) -> Tensor:
    z = standardize(x)
    power = torch.view_as_real(torch.fft.rfft(z)).square().sum(-1)
    share = power / power.sum(-1, keepdim=True)
    frequency = torch.fft.rfftfreq(x.shape[-1], device=x.device)
    centroid = share @ frequency
    band = (frequency * 2 * BANDS).long().clamp(max=BANDS - 1)
    squares = z.square()
    scalars = [
        x.square().mean(-1).sqrt(),
        squares.square().mean(-1),
        (squares * z).mean(-1),
        x.amax(-1) - x.amin(-1),
        share @ frequency.square() - centroid.square(),
    ]
    return torch.cat(
        [
            torch.stack(scalars, -1),
            share @ (band[:, None] == torch.arange(BANDS, device=x.device)).float(),
        ],
        -1,
    )


class RGAFNet(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.stable, self.adaptive = Path(8, 0, 4, (48, 128, 192)), Path(16, 65, 8, (112, 192))
        features = 192
        self.head = MLP(features, 128, classes)
        self.descriptor_norm = nn.BatchNorm1d(DESCRIPTORS)
        self.quality, self.uncertainty = MLP(DESCRIPTORS, 64, 32), MLP(32, 32, 1)
        self.router = MLP(2 * features + 33, 160, 2)

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the router's weights."""
        stable, adaptive = self.stable(windows), self.adaptive(windows)
        q = self.quality(self.descriptor_norm(describe(windows)))
        u = self.uncertainty(q).sigmoid()
        weights = self.router(torch.cat([stable, adaptive, q, u], -1)).softmax(-1)
        return self.head(weights[:, :1] * stable + weights[:, 1:] * adaptive), weights


def loss(model: nn.Module, windows: Tensor, target: Tensor, entropy_weight: float) -> Tensor:
    logits, weights = model(windows)
    entropy = -(weights * (weights + 1e-12).log()).sum(-1).mean()
    balance = (weights[:, 0].mean() - 0.5).square()
    return functional.cross_entropy(logits, target) + balance - entropy_weight * entropy
