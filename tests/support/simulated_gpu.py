"""A card of 8 GiB for nodes with Ray's logical GPUs: what torch and nvidia-smi would say of it."""

from pathlib import Path

from tests.support.helpers import write

TORCH = """
from types import SimpleNamespace

class Tensor: ...
class OutOfMemoryError(RuntimeError): ...

cuda = SimpleNamespace(
    is_available=lambda: True,
    mem_get_info=lambda: (2**33, 2**33),
    set_per_process_memory_fraction=lambda share: setattr(cuda, "share", share),
    is_initialized=lambda: False,
    synchronize=lambda: None,
)
"""
MODEL = """
import time
import numpy as np, tabsweep

class Net(tabsweep.Model):
    def __init__(self, device):
        self.cuda = __import__("torch").cuda

    def predict(self, request):
        time.sleep(0.05)
        if len(request.y) > 50 and self.cuda.share < 0.8:
            raise RuntimeError("CUDA out of memory")
        request.resolved["share"] = self.cuda.share
        return np.ones((len(request.queries), request.y.max() + 1))
"""


def give_new_nodes_a_card(patch):
    """Returns a model that runs on it, and needs most of it for a context of over 50 rows."""
    write("card/torch.py", TORCH)
    write("card/nvidia-smi", "#!/bin/sh\necho 8192\n").chmod(0o755)
    for variable in ("PYTHONPATH", "PATH"):
        patch.setenv(variable, str(Path("card").resolve()), prepend=":")
    write("net.py", MODEL)
    return "net.py:Net"
