"""How a GPU's memory is divided among actors. The driver uses this too, so it needs no torch."""

import re
import subprocess

# What a process holds on a GPU outside torch's allocator: its context, and libraries' kernels.
# It is 700 MiB on an H100, where the reserved share covers the difference for 16 actors.
CONTEXT_BYTES = 500 * 2**20
# Left to the display, and to the driver itself.
RESERVED_SHARE = 0.05
# Activations of one table cell in the full-size networks, with room for temporaries.
BYTES_PER_CELL = 8 * 1024
# With less than this for its passes, an actor would stack too few tasks to be worth having.
MIN_PASS_BYTES = 512 * 2**20
# More processes than this would only take turns on the GPU.
MAX_ACTORS_PER_GPU = 16
TOO_LARGE = "does not fit in the GPU's memory"
# In the cause of a failure: our own words, torch's, or those of CUDA's libraries.
OUT_OF_MEMORY = re.compile(f"{TOO_LARGE}|OutOfMemoryError|CUDA.* out of memory|_ALLOC_FAILED")


def usable_bytes(gpu_bytes: int, share: float) -> int:
    """What torch may allocate in a process that has this share of a GPU."""
    own = int(gpu_bytes * (1 - RESERVED_SHARE) * share)
    return max(own - CONTEXT_BYTES, own // 4)


def actors_per_gpu(
    gpu_bytes: int, most_by_cores: int, weight_bytes: int, largest_cells: int
) -> int:
    """As many as there are cores to prepare tasks on, if each still has room for the largest."""
    # Half precision keeps a second copy of the weights, at half their size.
    needed = 1.5 * weight_bytes + max(MIN_PASS_BYTES, largest_cells * BYTES_PER_CELL)
    by_memory = int(gpu_bytes * (1 - RESERVED_SHARE) // (CONTEXT_BYTES + needed))
    return max(1, min(most_by_cores, by_memory, MAX_ACTORS_PER_GPU))


def smallest_gpu_bytes() -> int:
    """Asks the driver, as Ray does to count GPUs. 0 if that fails, which gives each actor a GPU."""
    command = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)
        return min(map(int, answer.stdout.split())) * 2**20
    except (OSError, ValueError, subprocess.SubprocessError):
        return 0
