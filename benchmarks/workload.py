"""A grid of tasks, in a form that both tabsweep and a plain loop can run."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Task(NamedTuple):
    dataset: str
    k: int | None
    beta: float | None
    seed: int


@dataclass
class Workload:
    tasks: list[Task]
    """A full grid for each dataset."""
    model: dict[str, Any]
    test_size: float = 0.2
    split_seed: int | None = 0
    max_rows: int | None = None
    adjustments: list[str] = field(default_factory=lambda: ["none"])
    arrays: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    """The loops are handed their data ready in memory; tabsweep has to read its own."""
    device: str = "cpu"

    def job(self) -> dict[str, Any]:
        sweeps = {}
        for dataset in dict.fromkeys(task.dataset for task in self.tasks):
            _, sizes, betas, seeds = (
                list(dict.fromkeys(axis))
                for axis in zip(
                    *(task for task in self.tasks if task.dataset == dataset), strict=True
                )
            )
            sweeps[dataset] = {"datasets": [dataset], "k": sizes, "beta": betas, "seeds": seeds}
        seed = "each" if self.split_seed is None else self.split_seed
        return {
            "name": "bench",
            "models": [self.model],
            "preprocessing": "ordinal",
            "max_rows": self.max_rows,
            "split": {"test_size": self.test_size, "seed": seed},
            "adjustments": self.adjustments,
            "resources": {"device": self.device},
            "sweeps": sweeps,
        }


def full_size_checkpoint(folder: Path, regressor: bool = False) -> Path:
    """TabPFN v3's architecture, 53 million parameters and 8 estimators, with random weights."""
    import torch
    from tabpfn.architectures import tabpfn_v3
    from tabpfn.constants import ModelVersion
    from tabpfn.inference_config import InferenceConfig

    torch.manual_seed(0)
    head = (0, 5000) if regressor else (10, 2)
    config = tabpfn_v3.TabPFNV3Config(
        max_num_classes=head[0], num_buckets=head[1], icl_num_kv_heads_test=1
    )
    network = tabpfn_v3.get_architecture(config)
    for parameter in network.parameters():
        # Output projections start at zero, which would make every answer the same.
        if parameter.ndim == 2 and not parameter.any():
            torch.nn.init.normal_(parameter, std=0.02)
    inference = InferenceConfig.get_default(
        "regression" if regressor else "multiclass", ModelVersion.V2_5
    )
    checkpoint = {
        "state_dict": network.state_dict(),
        "config": dataclasses.asdict(config),
        "inference_config": dataclasses.asdict(inference) | {"N_ESTIMATORS": 8},
        "architecture_name": "tabpfn_v3",
    }
    path = folder / ("random-regressor-v3.ckpt" if regressor else "random-v3.ckpt")
    torch.save(checkpoint, path)
    return path
