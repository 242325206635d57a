import os
import numpy as np
from scipy.special import ndtri

from sparseprior.inference.atoms import Atoms
from sparseprior.learning.pool import pooled_masses
from sparseprior.learning.tilts import fit_tilts, orthonormal, tilted

K = lambda n, d: type(d)(os.environ.get(n, d))


def smooth_basis(base, most):
    rank = np.cumsum(base) - base / 2
    score = ndtri(rank.clip(1e-9, 1 - 1e-9))
    soft = 3.5 * np.tanh(score / 3.5)
    place = (rank + (np.tanh(score / 2.5) + 1) / 2) / 2
    waves = np.cos(np.pi * place[:, None] * np.arange(1, 2 * most))
    return orthonormal(np.column_stack([soft, soft**2, waves[:, 2:], waves[:, :2]]), base, most)


def finish(masses, base, rake=True):
    for _ in range(3 if rake else 0):
        masses = masses * (base / masses.mean(axis=0))
        masses /= masses.sum(axis=1, keepdims=True)
    masses = (1 - 1e-3) * masses + 1e-3 * base
    return Atoms(masses.astype(np.float32), np.full(len(masses), 1 / len(masses)))


def shared_families(counts, cells, rng):
    size = K("SIZE", 768)
    base = pooled_masses(counts.sum(axis=0), cells)
    basis = smooth_basis(base, K("DIM", 14))
    decay = np.arange(1, basis.shape[1] + 1.0) ** -K("DECAY", 2.0)
    rows = counts.sum(axis=1)
    use = np.argsort(-np.minimum(rows, 30) + 30 * rng.random(len(rows)))[:1000]
    counts, rows = counts[use], rows[use]
    fit = fit_tilts(counts, base, basis, decay)
    rake = K("RAKE", 1)
    out = {}
    fam = K("FAM", "gnxs")
    if "g" in fam: out["gauss"] = finish(tilted(base, basis, fit.gaussian(size, rng)), base, rake)
    if "n" in fam: out["near"] = finish(tilted(base, basis, fit.near_groups(size, K("BLUR", 0.3), rng)), base, rake)
    if "x" in fam:
        pick = np.resize(rng.permutation(len(counts)), size)
        centre = tilted(base, basis, fit.modes[pick])
        a = K("XA", 60.0)
        out["exem"] = finish((counts[pick] + a * centre) / (rows[pick, None] + a), base, False)
    if "s" in fam:
        f2 = fit_tilts(counts, base, basis[:, :2], decay[:2])
        out["simple"] = finish(tilted(base, basis[:, :2], f2.gaussian(size, rng)), base, rake)
    return out
