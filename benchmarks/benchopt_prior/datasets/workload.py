import pickle
from pathlib import Path
from typing import Any

from benchopt import BaseDataset


class Dataset(BaseDataset):
    name = "workload"

    def get_data(self) -> dict[str, Any]:
        return {"work": pickle.loads((Path(__file__).parents[1] / "workload.pkl").read_bytes())}
