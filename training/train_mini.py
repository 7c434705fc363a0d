"""Train `mini` from a seed: python -m training.train_mini OUT.ckpt [--steps N] [--seed N]."""

import argparse
import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tabpfn.architectures import tabpfn_v3
from tabpfn.inference_config import InferenceConfig
from tabpfn.preprocessing import PreprocessorConfig

from training.synthetic import log_uniform, table

MAX_CLASSES = 10
CELLS_PER_STEP = 9_000
QUERIES = 48

ARCHITECTURE = tabpfn_v3.TabPFNV3Config(
    max_num_classes=MAX_CLASSES,
    num_buckets=2,
    embed_dim=32,
    dist_embed_num_blocks=2,
    dist_embed_num_heads=2,
    dist_embed_num_inducing_points=16,
    feat_agg_num_blocks=2,
    feat_agg_num_heads=2,
    feat_agg_num_cls_tokens=3,
    feat_agg_rope_base=100,
    nlayers=3,
    icl_num_heads=3,
    decoder_head_dim=32,
    decoder_num_heads=2,
    softmax_scaling_mlp_hidden_dim=16,
)

INFERENCE = InferenceConfig(
    PREPROCESS_TRANSFORMS=[
        PreprocessorConfig(
            "squashing_scaler_default",
            categorical_name="numeric",
            global_transformer_name="svd_quarter_components",
        ),
        PreprocessorConfig("none", categorical_name="numeric"),
    ],
    N_ESTIMATORS=2,
    SOFTMAX_TEMPERATURE=1.0,
    FINGERPRINT_FEATURE=False,
)


Batch = tuple[torch.Tensor, torch.Tensor, int]
"""Features, targets, and how many of the rows are the context."""


class Recipe(NamedTuple):
    new_network: Callable[[], torch.nn.Module]
    batch: Callable[[np.random.Generator, float], Batch]
    loss: Callable[[torch.nn.Module, torch.Tensor, torch.Tensor, int], torch.Tensor]
    save: Callable[[torch.nn.Module, Path], None]


def new_network() -> torch.nn.Module:
    network = tabpfn_v3.get_architecture(ARCHITECTURE)
    for module in network.modules():
        # Start as ordinary attention; the package's random scales slow the first steps.
        if isinstance(module, tabpfn_v3.SoftmaxScalingMLP):
            torch.nn.init.zeros_(module.base_mlp[-1].weight)
            torch.nn.init.ones_(module.base_mlp[-1].bias)
        if isinstance(module, tabpfn_v3.TrainableOrthogonalEmbedding):
            module.embedding.weight.data *= 3
    return network


def batch(rng: np.random.Generator, growth: float) -> Batch:
    """Tables of one shape, as (rows, tables, features). Shapes widen as `growth` nears 1."""
    features = int(log_uniform(rng, 2, 6 + growth * (95 if rng.random() < 0.35 else 30)))
    context = int(log_uniform(rng, 12, 64 + growth * (2000 if rng.random() < 0.1 else 200)))
    context = min(context, 2 * CELLS_PER_STEP // features)
    rows = context + QUERIES
    tables = []
    for _ in range(max(2, CELLS_PER_STEP // (rows * (features + 5)))):
        classes = 2 if rng.random() < 0.45 else int(log_uniform(rng, 3, 4 + 7 * growth))
        tables.append(table(rng, rows, features, classes))
    x, y = (torch.from_numpy(np.stack(part, axis=1)) for part in zip(*tables, strict=True))
    return x.float(), y, context


def loss(network: torch.nn.Module, x: torch.Tensor, y: torch.Tensor, context: int) -> torch.Tensor:
    logits = network(x, y[:context].float())
    # The decoder can only name classes that the context holds.
    known = (y[context:, None] == y[None, :context]).any(dim=1)
    return torch.nn.functional.cross_entropy(logits[known], y[context:][known])


def optimisers(network: torch.nn.Module) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices, AdamW for embeddings, norms and scales."""
    matrices: list[torch.nn.Parameter] = []
    others: list[torch.nn.Parameter] = []
    for name, parameter in network.named_parameters():
        hidden = parameter.ndim == 2 and ("projection" in name or ".mlp." in name)
        hidden = hidden and "amounts" not in name  # The regressor's last layer.
        (matrices if hidden else others).append(parameter)
    return [
        torch.optim.Muon(matrices, lr=2e-3, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, lr=2e-3, betas=(0.9, 0.98), weight_decay=0, fused=True),
    ]


def save(
    network: torch.nn.Module,
    path: Path,
    architecture: tabpfn_v3.TabPFNV3Config = ARCHITECTURE,
    inference: InferenceConfig = INFERENCE,
) -> None:
    checkpoint = {
        "state_dict": network.state_dict(),
        "config": dataclasses.asdict(architecture),
        "inference_config": dataclasses.asdict(inference),
        "architecture_name": "tabpfn_v3",
    }
    torch.save(checkpoint, path)


def train(recipe: Recipe, path: Path, steps: int, seed: int) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    network = recipe.new_network()
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / 200, 1, (1 - step / steps) / 0.7)
        )
        for optimiser in optimisers(network)
    ]
    validation_rng = np.random.default_rng([seed, 1])
    validation = [recipe.batch(validation_rng, 1) for _ in range(40)]
    started = time.monotonic()
    for step in range(1, steps + 1):
        recipe.loss(network, *recipe.batch(rng, min(1, step / (0.2 * steps)))).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        for schedule in schedules:
            schedule.optimizer.step()
            schedule.step()
        network.zero_grad()
        if step % 1000 == 0 or step == steps:
            with torch.no_grad():
                held_out = np.mean([recipe.loss(network, *tables).item() for tables in validation])
            print(f"step {step}: loss {held_out:.4f}, {time.monotonic() - started:.0f} s")
            recipe.save(network, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=28_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    train(Recipe(new_network, batch, loss, save), arguments.out, arguments.steps, arguments.seed)
