"""The gradient of TabPFN's loss with respect to its context.

The package's preprocessing has no gradient. So it is fitted as for any prediction, and what it
hands the network is recorded. Small moves then pass through the linear map that best explains
that record, and the network's own forward pass does the rest.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tabsweep.schemas.result import Floats, Targets
from tabsweep.workers.models.base import Gradient, Request
from tabsweep.workers.models.tabpfn_passes import Paused

RIDGE = 1e-3
# Past so many cells × parameters, layers are computed again for the gradient rather than kept.
MOST_KEPT = 2e10


class _Member(NamedTuple):
    x: Tensor
    """(context rows then queries, columns)"""
    y: Tensor
    options: dict[str, Any]


class ContextGradients:
    def __init__(
        self,
        network: nn.Module,
        paused: Paused,
        request: Request,
        coordinates: Floats,
        truth: Targets,
        weights: Floats,
    ) -> None:
        self.network, self.request, self.truth, self.weights = network, request, truth, weights
        self.members = [
            _Member(call.x[:, one].float().clone(), call.y[:, one].clone(), call.options_of(one))
            for call in paused.calls
            for one in range(call.x.shape[1])
        ]
        self.device = self.members[0].x.device
        penalty = RIDGE * len(coordinates) * np.eye(coordinates.shape[1])
        solved = np.linalg.solve(coordinates.T @ coordinates + penalty, coordinates.T)
        self._least_squares = self._tensor(solved)
        self._n_parameters = sum(parameter.numel() for parameter in network.parameters())
        if request.target == "number":
            self.borders = paused.estimator.znorm_space_bardist_.borders.to(self.device)

    def _tensor(self, values: Any) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    @torch.enable_grad()
    def __call__(self, moved: Floats, y: Targets, queries: slice, turn: int) -> Gradient:
        member, k = self.members[turn % len(self.members)], len(y)
        linear_map = self._least_squares @ (member.x - member.x.nanmean(dim=0)).nan_to_num(0, 0, 0)
        moves = self._tensor(moved).requires_grad_()
        x = torch.cat([member.x[:k] + moves @ linear_map, member.x[k:][queries]])
        weights = self._tensor(self.weights[queries] / self.weights[queries].sum())
        if self.request.target == "classes":
            loss = self._log_losses(member, x, self.truth[queries]) @ weights
            return Gradient(_finite(*torch.autograd.grad(loss, [moves])), None)
        # In float32, a target such as a year has too few digits left for its differences.
        centre, scale = y.mean(), y.std()
        targets = self._tensor((y - centre) / scale).requires_grad_()
        truth = self._tensor((self.truth[queries] - centre) / scale)
        loss = self._ranked_probability_scores(member, x, targets, truth) @ weights
        of_features, of_targets = map(_finite, torch.autograd.grad(loss, [moves, targets]))
        return Gradient(of_features, of_targets / scale)

    def _logits(self, member: _Member, x: Tensor, y: Tensor) -> Tensor:
        frugal = replace(
            member.options["performance_options"],
            force_recompute_layer=x.numel() * self._n_parameters > MOST_KEPT,
            save_peak_memory_factor=None,
            use_chunkwise_inference=False,
        )
        options = member.options | {"performance_options": frugal}
        return self.network(x[:, None], y.float()[:, None], **options)[:, 0]

    def _log_losses(self, member: _Member, x: Tensor, truth: Targets) -> Tensor:
        # Each member numbers the classes in its own way.
        _, first_rows = np.unique(self.request.y, return_index=True)
        logits = self._logits(member, x, member.y)[:, member.y[first_rows].long()]
        labels = torch.as_tensor(truth, device=self.device)
        return nn.functional.cross_entropy(logits, labels, reduction="none")

    def _ranked_probability_scores(
        self, member: _Member, x: Tensor, targets: Tensor, truth: Tensor
    ) -> Tensor:
        """CRPS. The likelihood of a bar has no gradient in where that bar lies."""
        mean, spread = targets.mean(), targets.std(correction=0)
        chances = self._logits(member, x, (targets - mean) / spread).softmax(dim=-1)
        borders, below = mean + spread * self.borders, chances.cumsum(dim=-1)
        gaps = ((borders[1:] + borders[:-1]) / 2 - truth[:, None]).abs()
        return (chances * gaps - below * (1 - below) * borders.diff()).sum(dim=-1)


def _finite(gradient: Tensor) -> Floats:
    return gradient.nan_to_num(0, 0, 0).double().cpu().numpy()
