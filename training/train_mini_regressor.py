"""Train `mini`'s regressor from a seed: python -m training.train_mini_regressor OUT.ckpt.

It starts from the layers of `mini`'s classifier, which also saw synthetic tables only.
"""

import argparse
import copy
import dataclasses
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from tabpfn.architectures import tabpfn_v3

from tabsweep.workers.models.weights.tabpfn import MINI
from training import train_mini
from training.synthetic import log_uniform
from training.synthetic_numbers import table

BUCKETS = 256
CURVES = 40
ARCHITECTURE = dataclasses.replace(train_mini.ARCHITECTURE, max_num_classes=0, num_buckets=BUCKETS)
INFERENCE = dataclasses.replace(train_mini.INFERENCE, REGRESSION_Y_PREPROCESS_TRANSFORMS=(None,))
# In sds of the context's targets: 0.03 wide in the middle, and reaching to 20.
BORDERS = torch.linspace(-3.7, 3.7, BUCKETS + 1).sinh()


class SmoothHead(torch.nn.Module):
    """The buckets' logits are a sum of smooth curves, so each target teaches its neighbours."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.amounts = torch.nn.Linear(width, CURVES + 2)
        torch.nn.init.zeros_(self.amounts.weight)
        torch.nn.init.zeros_(self.amounts.bias)
        centres = (BORDERS[1:] + BORDERS[:-1]) / 2
        place, knots = centres.asinh()[:, None], torch.linspace(-2.6, 2.6, CURVES)
        bumps = torch.exp(-(((place - knots) / (knots[1] - knots[0])) ** 2) / 2)
        # These two move and narrow a bell.
        self.curves = torch.cat([bumps, 2 * place, -2 * place**2], dim=1)
        self.bell = BORDERS.diff().log() - 3 * torch.log1p(centres**2 / 4)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        return self.amounts(hidden) @ self.curves.T + self.bell

    @torch.no_grad()
    def as_linear(self) -> torch.nn.Linear:
        layer = torch.nn.Linear(self.amounts.in_features, BUCKETS)
        layer.weight.copy_(self.curves @ self.amounts.weight)
        layer.bias.copy_(self.curves @ self.amounts.bias + self.bell)
        return layer


def new_network() -> torch.nn.Module:
    network = tabpfn_v3.get_architecture(ARCHITECTURE)
    learnt = torch.load(MINI)["state_dict"]
    network.load_state_dict(learnt | {"regression_borders": BORDERS}, strict=False)
    network.output_projection[-1] = SmoothHead(network.output_projection[-1].in_features)
    return network


def batch(rng: np.random.Generator, growth: float) -> train_mini.Batch:
    features = int(log_uniform(rng, 2, 10 + growth * (70 if rng.random() < 0.15 else 14)))
    context = int(log_uniform(rng, 14, 96 + growth * (1500 if rng.random() < 0.08 else 200)))
    context = min(context, 2 * train_mini.CELLS_PER_STEP // features)
    rows = context + train_mini.QUERIES
    count = max(2, train_mini.CELLS_PER_STEP // (rows * (features + 5)))
    tables = [table(rng, rows, features) for _ in range(count)]
    x, y = (torch.from_numpy(np.stack(part, axis=1)).float() for part in zip(*tables, strict=True))
    # As TabPFNRegressor does.
    y = (y - y[:context].mean(dim=0)) / (y[:context].std(dim=0, correction=0) + 1e-8)
    return x, y, context


def loss(network: torch.nn.Module, x: torch.Tensor, y: torch.Tensor, context: int) -> torch.Tensor:
    """The ranked probability score, which trains the mean and the quantiles, and the log loss."""
    logits, targets = network(x, y[:context]), y[context:].clamp(-19, 19)
    buckets = torch.bucketize(targets, BORDERS) - 1
    log_loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), buckets.flatten())
    gaps = logits.softmax(-1).cumsum(-1) - (targets[..., None] <= BORDERS[1:]).float()
    return 0.3 * log_loss + 2 * (gaps**2 * BORDERS.diff()).sum(-1).mean()


def save(network: torch.nn.Module, path: Path) -> None:
    plain = copy.deepcopy(network)
    plain.output_projection[-1] = network.output_projection[-1].as_linear()
    train_mini.save(plain, path, ARCHITECTURE, INFERENCE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    recipe = train_mini.Recipe(new_network, batch, loss, save)
    # Muon works in bfloat16, which on a CPU without it takes longer than all the rest of a step.
    with mock.patch.object(torch.Tensor, "bfloat16", torch.Tensor.clone):
        train_mini.train(recipe, arguments.out, arguments.steps, arguments.seed)
