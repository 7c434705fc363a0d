"""Numbers that describe a context, against the unshifted training split."""

import numpy as np
import scipy

from tabsweep.schemas.result import Floats
from tabsweep.workers.data import Pool
from tabsweep.workers.kernels import at_most, bandwidth, mean_similarity, squared_distances
from tabsweep.workers.registry import descriptor

RIDGE = 0.001
EXACT_DIVERSITY_ROWS = 5_000


@descriptor("class_tv")
def class_tv(context: Pool, train: Pool) -> float:
    """Total variation between the two class mixes."""
    return float(np.abs(context.mix - train.mix).sum() / 2)


@descriptor("feat_shift")
def feat_shift(context: Pool, train: Pool) -> float:
    """Mean absolute gap between the two sets of feature means."""
    return float(np.abs(context.X.sum(axis=0)).sum() / context.X.size)


@descriptor("diversity")
def diversity(context: Pool, train: Pool) -> float:
    """Mean distance over all pairs of rows (of a fixed sample, past 5,000 rows)."""
    X = at_most(context.X, EXACT_DIVERSITY_ROWS)
    if len(X) < 2:
        return np.nan
    pairs = len(X) * (len(X) - 1) / 2
    if len(X) <= 40:  # Twice the work of pdist, but with less overhead.
        return float(scipy.spatial.distance.cdist(X, X).sum() / 2 / pairs)
    if len(X) <= 128:
        return float(scipy.spatial.distance.pdist(X).sum() / pairs)
    total = 0.0
    for start in range(0, len(X), 128):
        distances = np.sqrt(squared_distances(X[start : start + 128], X[start:]))
        total += np.triu(distances[:, :128], 1).sum() + distances[:, 128:].sum()
    return total / pairs


@descriptor("logdet_cov")
def logdet_cov(context: Pool, train: Pool) -> float:
    """Log-determinant of the covariance plus 0.001 I: the volume that the rows span."""
    rows, features = context.X.shape
    if rows < 2:
        return np.nan
    centred = context.X - context.X.sum(axis=0) / rows
    # Both products have the same non-zero eigenvalues, so take the smaller one.
    product = (centred.T @ centred if features <= rows else centred @ centred.T) / (rows - 1)
    product.flat[:: len(product) + 1] += RIDGE
    return float(np.linalg.slogdet(product)[1] + (features - len(product)) * np.log(RIDGE))


@descriptor("class_separation")
def class_separation(context: Pool, train: Pool) -> float:
    """Between-class sum of squares over the total sum of squares."""
    centred = context.X - context.X.sum(axis=0) / len(context)
    present = np.flatnonzero(context.mix)
    sums = (context.y == present[:, None]) @ centred
    between = ((sums * sums).sum(axis=1) / context.mix[present]).sum() / len(context)
    total = np.vdot(centred, centred)
    return float(between / total) if total > 1e-20 else np.nan


@descriptor("mmd", better="lower", range=(0, np.inf))
def mmd(context: Pool, train: Pool) -> float:
    """Maximum mean discrepancy, under a Gaussian kernel of the median distance."""
    X, reference = at_most(context.X, 1_000), at_most(train.X, 1_000)
    width = bandwidth(reference)
    within, across, base = (
        mean_similarity(a, b, width).mean()
        for a, b in ((X, X), (X, reference), (reference, reference))
    )
    return float(np.sqrt(max(0, within - 2 * across + base)))


@descriptor("feature_kl", better="lower", range=(0, np.inf))
def feature_kl(context: Pool, train: Pool) -> float:
    """Mean over features of KL(context ‖ training), on the training split's deciles."""
    deciles = np.quantile(train.X, np.arange(1, 10) / 10, axis=0, method="lower")
    total = 0.0
    for index, edges in enumerate(deciles.T):
        p, q = (_histogram(pool.X[:, index], np.unique(edges)) for pool in (context, train))
        total += (p[p > 0] * np.log(p[p > 0] / q[p > 0])).sum()
    return total / train.X.shape[1]


def _histogram(values: Floats, edges: Floats) -> Floats:
    return np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1) / len(values)
