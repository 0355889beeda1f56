"""The paper's neural forecasters, scaled down to histories of three values. Importing this needs torch."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from urbangrid.benchmark.baselines.examples import Examples
from urbangrid.config.benchmark import MOST_YEARS
from urbangrid.geodesy import Floats

Tensor = Any
_STEPS = MOST_YEARS - 1
_WIDTH = 16
_EPOCHS, _PATIENCE = 200, 20


class Lstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(1, _WIDTH, batch_first=True), nn.Linear(_WIDTH, 1)

    def forward(self, series: Tensor) -> Tensor:
        return self.head(self.lstm(series[..., None])[0][:, -1])


class PatchTst(nn.Module):
    """Nie et al. 2023: overlapping patches are a Transformer's tokens, and a linear head reads them all."""

    def __init__(self, patch: int = 2) -> None:
        super().__init__()
        self.patch = patch
        self.embed = nn.Linear(patch, _WIDTH)
        self.position = nn.Parameter(torch.randn(_STEPS, _WIDTH) * 0.02)
        self.encoder = nn.TransformerEncoderLayer(
            _WIDTH, 2, 2 * _WIDTH, 0, "gelu", batch_first=True, norm_first=True
        )
        self.head = nn.Linear(_STEPS * _WIDTH, 1)

    def forward(self, series: Tensor) -> Tensor:
        patches = nn.functional.pad(series, (0, self.patch - 1), "replicate").unfold(1, self.patch, 1)
        return self.head(self.encoder(self.embed(patches) + self.position).flatten(1))


class Micn(nn.Module):
    """Wang et al. 2023: regression on the moving average; on the rest, local then isometric convolutions."""

    def __init__(self, scales: tuple[int, ...] = (2, 4)) -> None:
        super().__init__()
        self.trend = nn.Linear(_STEPS, 1)
        self.embed = nn.Conv1d(1, _WIDTH, 3, padding=1)
        self.local = nn.ModuleList(nn.Conv1d(_WIDTH, _WIDTH, k, stride=k) for k in scales)
        self.isometric = nn.ModuleList(nn.Conv1d(_WIDTH, _WIDTH, MOST_YEARS // k) for k in scales)
        self.restore = nn.ModuleList(nn.ConvTranspose1d(_WIDTH, _WIDTH, k, stride=k) for k in scales)
        self.head = nn.Sequential(nn.Linear(len(scales) * _WIDTH, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, 1))

    def forward(self, series: Tensor) -> Tensor:
        pad = nn.functional.pad
        trend = nn.functional.avg_pool1d(pad(series, (1, 1), "replicate"), 3, 1)
        # A zero stands in for the asked year.
        rest = self.embed(pad(series - trend, (0, 1))[:, None])
        branches = []
        for local, isometric, restore in zip(self.local, self.isometric, self.restore, strict=True):
            short = local(rest).tanh()
            short = short + isometric(pad(short, (short.shape[-1] - 1, 0))).tanh()
            branches.append((rest + restore(short).tanh())[..., -1])
        return self.trend(trend) + self.head(torch.cat(branches, 1))


NETWORKS: dict[str, Callable[[], Any]] = {"lstm": Lstm, "patchtst": PatchTst, "micn": Micn}


def forecast(name: str, train: Examples, val: Examples, asked: Examples, seed: int) -> Floats:
    """Train with Adam, and keep the epoch that does best on the validation cells."""
    scale = np.sqrt(np.mean(train.target_rate**2)) or 1.0
    val = val if len(val) else train

    def tensor(values: Floats) -> Tensor:
        return torch.tensor(values / scale, dtype=torch.float32)

    inputs, val_inputs, asked_inputs = (tensor(_series(examples)) for examples in (train, val, asked))
    target, val_target = tensor(train.target_rate[:, None]), tensor(val.target_rate[:, None])
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = NETWORKS[name]()
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01, weight_decay=1e-4)
    best_loss, best_epoch, best = np.inf, 0, network
    for epoch in range(_EPOCHS):
        optimizer.zero_grad()
        nn.functional.mse_loss(network(inputs), target).backward()
        optimizer.step()
        with torch.no_grad():
            loss = nn.functional.mse_loss(network(val_inputs), val_target).item()
        if loss < best_loss:
            best_loss, best_epoch, best = loss, epoch, copy.deepcopy(network)
        elif epoch - best_epoch >= _PATIENCE:
            break
    with torch.no_grad():
        return asked.moved_by(best(asked_inputs)[:, 0].double().numpy() * scale)


def _series(examples: Examples) -> Floats:
    """The history less its latest value, as if its steps were yearly. A short one is extended backwards."""
    rates = np.where(np.isnan(examples.rates), examples.drift[:, None], examples.rates)
    return np.column_stack([-np.cumsum(rates[:, ::-1], axis=1)[:, ::-1], np.zeros(len(examples))])
