"""Whether a design has enough datasets for any corrected test to be significant."""

import math

ALPHA = 0.05


def shortfall(n_datasets: int, n_comparisons: int) -> str | None:
    """A sentence, if it has not. On one dataset the test is over seeds, and has no such bound."""
    # Wilcoxon's p is least when all differences have one sign, and Holm multiplies the least.
    least = min(1, n_comparisons * 2.0 ** (1 - n_datasets))
    if n_datasets < 2 or least < ALPHA:
        return None
    needed = math.floor(math.log2(n_comparisons / ALPHA)) + 2
    comparisons = "one comparison" if n_comparisons == 1 else f"{n_comparisons} comparisons"
    fewer = ", or fewer comparisons (see `by`)" if 2.0 ** (1 - n_datasets) < ALPHA else ""
    return (
        f"With {n_datasets} datasets and {comparisons}, no corrected p can fall below {least:.2g}, "
        f"so this design cannot reach significance. It needs at least {needed} datasets{fewer}."
    )
