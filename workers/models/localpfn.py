"""LoCalPFN (arXiv 2406.05207): retrieval plus fine-tuning, on a copy of the resident network."""

import copy
import inspect
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from tabsweep.schemas.result import Floats
from tabsweep.workers.encoding import Encoder
from tabsweep.workers.models.base import Model, Request
from tabsweep.workers.models.tabpfn_model import ResidentTabPFN
from tabsweep.workers.models.weights.tabpfn import MOST_NEIGHBOURS
from tabsweep.workers.selectors.retrieval import nearest_rows, similar_queries


class LoCalPFN(Model):
    def __init__(
        self,
        resident: ResidentTabPFN,
        neighbours: int | None,
        group_size: int,
        steps: int,
        learning_rate: float,
    ) -> None:
        self.resident, self.device = resident, resident.device
        self.neighbours, self.group_size = neighbours, group_size
        self.steps, self.learning_rate = steps, learning_rate

    def predict(self, request: Request) -> Floats:
        rows = len(request.y)
        k = min(rows, self.neighbours or min(MOST_NEIGHBOURS, round(10 * rows**0.5)))
        encoder = Encoder(request.X, request.levels)
        space, queries = encoder.fitted_rows, encoder.standardised(request.queries)
        specs = replace(self.resident.specs, model=self._fine_tuned(request, space, k))
        proba = np.zeros((len(queries), request.y.max() + 1))
        for group in similar_queries(queries, self.group_size if k < rows else len(queries)):
            near = nearest_rows(space, queries[group], k)
            present, y = np.unique(request.y[near], return_inverse=True)
            local = replace(request, X=request.X[near], y=y, queries=request.queries[group])
            answer = self.resident.predict_with(specs, local) if len(present) > 1 else 1
            proba[np.ix_(group, present)] = answer
        self.precision = self.resident.precision
        request.resolved["neighbours"] = k
        return proba

    def _fine_tuned(self, request: Request, space: Floats, k: int) -> Any:
        """Each step divides one row's neighbourhood into a context and queries."""
        device = self.resident.torch_device
        network = copy.deepcopy(self.resident.specs.model).to(device).train()
        optimiser = torch.optim.AdamW(network.parameters(), self.learning_rate, weight_decay=0.01)
        rng = np.random.default_rng(request.seed)
        torch.manual_seed(request.seed)
        options = _training_options(network)
        for anchor in rng.integers(len(space), size=self.steps):
            near = nearest_rows(space, space[[anchor]], min(len(space), k + k // 4))
            distinct = rng.permutation(np.unique(request.row_ids[near]))
            # Copies of a row stay on one side, or the network would learn to look them up.
            asked = np.isin(request.row_ids[near], distinct[: len(distinct) // 5])
            context, queries = near[~asked], near[asked]
            present = np.unique(request.y[context])
            queries = queries[np.isin(request.y[queries], present)]
            if len(present) < 2 or len(queries) == 0:
                continue
            order = np.r_[context, queries]
            x = torch.tensor(request.X[order, None], dtype=torch.float32, device=device)
            y = torch.tensor(present.searchsorted(request.y[order]), device=device)
            logits = network(x, y[: len(context), None].float(), **options)[:, 0, : len(present)]
            torch.nn.functional.cross_entropy(logits, y[len(context) :]).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimiser.step()
            optimiser.zero_grad()
        return network.eval()


def _training_options(network: Any) -> dict[str, Any]:
    # Layers are computed again for the gradient, since all their activations would not fit 8 GB.
    frugal = replace(network.get_default_performance_options(), force_recompute_layer=True)
    options: dict[str, Any] = {"performance_options": frugal}
    if "task_type" in inspect.signature(network.forward).parameters:
        options["task_type"] = "multiclass"
    return options
