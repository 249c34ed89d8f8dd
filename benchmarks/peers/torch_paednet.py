"""PaEDNet in PyTorch. Attributes are named as in psrmoe, so that weights can be copied by name."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def _unit_vectors(x: Tensor, delay: int, dimension: int) -> Tensor:
    states = x.unfold(-1, (dimension - 1) * delay + 1, 1)[..., ::delay].contiguous()
    return functional.normalize(states, dim=-1, eps=1e-30)


def similarity_map(x: Tensor, delay: int, dimension: int) -> Tensor:
    units = functional.pad(_unit_vectors(x, delay, dimension), (0, 1), value=1)
    return (0.5 * units) @ units.mT


def lag_map(x: Tensor, delay: int, dimension: int, rows: int, lags: int) -> Tensor:
    """psrmoe's blocked algorithm, which never builds the full map."""
    count = x.shape[1] - (dimension - 1) * delay
    units = x.unfold(1, count, delay)
    units = units * units.square().sum(1, keepdim=True).clamp(min=1e-30).rsqrt()
    block = count // rows
    tiles = -(-block // 64)
    tile = -(-block // tiles)
    left = functional.pad(
        units[..., : rows * block].unflatten(2, (rows, block)), (0, tiles * tile - block)
    )
    left = left.unflatten(3, (tiles, tile)).permute(0, 2, 3, 1, 4).flatten(2, 3)
    right = functional.pad(units, (0, tiles + lags)).unfold(2, tiles * tile + lags, block)[
        :, :, :rows
    ]
    right = right.unfold(3, tile + lags, tile).permute(0, 2, 3, 1, 4).flatten(2, 3)
    cosines = left.mT @ right
    window, row, down, across = cosines.stride()
    sums = cosines.as_strided((len(x), rows, tile, lags), (window, row, down + across, across)).sum(
        2
    )
    starts = block * torch.arange(rows, device=x.device)[:, None]
    return 0.5 * sums / (count - torch.arange(lags, device=x.device) - starts).clamp(1, block) + 0.5


class CoPaMoEConv(nn.Module):
    """`grouped` mixes the kernels and convolves once. Otherwise every expert convolves."""

    def __init__(self, channels: int, grouped: bool) -> None:
        super().__init__()
        shapes = [(1, 9, 1, 9), (9, 4, 4, 16), (16, 4, 4, 1)]  # For 16 channels
        deviation = (27 * channels * 9 * 16) ** (-1 / 6)
        self.shared = nn.Module()
        self.shared.cores = nn.ParameterList(deviation * torch.randn(s) for s in shapes)
        self.perturbations = nn.ParameterList(0.1 * deviation * torch.randn(3, *s) for s in shapes)
        self.router = nn.Linear(channels, 3)
        self.grouped = grouped

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        batch, channels, height, width = x.shape
        a, b, c = (t + p for t, p in zip(self.shared.cores, self.perturbations, strict=True))  # type: ignore[arg-type]
        experts = torch.einsum("etd,edijf,efkl->ejlikt", a[:, 0, :, 0], b, c[..., 0])
        probabilities = self.router(x.mean((2, 3))).softmax(-1)
        gates = probabilities.scatter(1, probabilities.argmin(1, keepdim=True), 0)
        if self.grouped:
            kernels = (gates @ experts.flatten(1)).reshape(-1, channels, 3, 3)
            y = functional.conv2d(x.reshape(1, -1, height, width), kernels, padding=1, groups=batch)
            return y.reshape(x.shape), probabilities
        each = functional.conv2d(x, experts.reshape(-1, channels, 3, 3), padding=1)
        a, b, c = (gates[:, i, None, None, None] * y for i, y in enumerate(each.chunk(3, 1)))
        return a + b + c, probabilities


class Denoiser(nn.Module):
    def __init__(self, grouped: bool, channels: int = 16) -> None:
        super().__init__()
        self.first = nn.Conv2d(1, channels, 3, padding=1)
        self.convs = nn.ModuleList(CoPaMoEConv(channels, grouped) for _ in range(4))
        self.norms = nn.ModuleList(nn.BatchNorm2d(channels) for _ in range(4))
        self.last = nn.Conv2d(channels, 1, 3, padding=1, bias=False)
        self.last.weight.data *= 0.1
        self.first.bias.data.zero_()  # type: ignore[union-attr]

    def forward(self, maps: Tensor) -> tuple[Tensor, list[Tensor]]:
        x, routing = self.first(2 * maps[:, None] - 1).relu_(), []
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x, probabilities = conv(x)
            x = norm(x).relu_()
            routing.append(probabilities)
        return maps - self.last(x)[:, 0], routing


class DenseBlock(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        widths = [inputs + 16 * i for i in range(4)]
        self.affines = nn.ModuleList(nn.BatchNorm2d(n) for n in widths)
        self.convs = nn.ModuleList(nn.Conv2d(n, 16, 3, padding=1, bias=False) for n in widths[:-1])

    def forward(self, x: Tensor) -> Tensor:
        for i, conv in enumerate(self.convs):
            x = torch.cat([x, conv(self.affines[i](x).relu_())], 1)
        return self.affines[-1](x).relu_()


class DenseNet(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(1, 32, (1, 33), (1, 4), (0, 0), bias=False)
        self.blocks = nn.ModuleList(DenseBlock(n) for n in (32, 40, 44))
        self.transitions = nn.ModuleList(nn.Conv2d(n, n // 2, 1, bias=False) for n in (80, 88))
        self.head = nn.Linear(92, classes)

    def forward(self, maps: Tensor) -> Tensor:
        x = self.blocks[0](self.stem(functional.pad(2 * maps[:, None] - 1, (14, 15))))
        for i, transition in enumerate(self.transitions):
            x = self.blocks[i + 1](transition(functional.avg_pool2d(x, 2)))
        return self.head(x.mean((2, 3)))


class PaEDNet(nn.Module):
    """From maps to logits. With `grouped` None, there is no denoiser."""

    def __init__(self, classes: int, grouped: bool | None) -> None:
        super().__init__()
        self.denoiser = None if grouped is None else Denoiser(grouped)
        self.classifier = DenseNet(classes)

    def forward(self, maps: Tensor) -> Tensor:
        return self.classifier(maps if self.denoiser is None else self.denoiser(maps)[0])


def denoiser_loss(denoiser: nn.Module, noisy: Tensor, clean: Tensor) -> Tensor:
    restored, routing = denoiser(noisy)
    entropy = sum(-(p * (p + 1e-12).log()).sum(-1).mean() for p in routing)
    return (restored - clean).square().sum((1, 2)).mean() - 0.01 * entropy
