"""Boosted trees as plain arrays, so that they are saved without pickle and load with no library."""

from dataclasses import dataclass

import numpy as np

from sparseprior.core.compiled import allocating_kernel
from sparseprior.core.types import Array

FOLDS = 3
EVERY_FOLD = -1


@dataclass(frozen=True, eq=False)
class Trees:
    """One sum of trees for each fold, fitted without that fold's rows."""

    starts: Array  # (FOLDS + 1,): each fold's first tree
    roots: Array  # (trees,)
    inputs: Array  # (nodes,): the column that a node splits on; -1 at a leaf
    values: Array  # a split's threshold, or a leaf's value
    children: Array  # (nodes, 3): for an input of at most the threshold, of more, and missing

    def __post_init__(self) -> None:
        nodes = len(self.values)
        shapes = self.starts.shape, self.inputs.shape, self.children.shape
        if shapes != ((FOLDS + 1,), (nodes,), (nodes, 3)):
            raise ValueError("The parts of the trees do not fit together.")
        later = (self.children > np.arange(nodes)[:, None]) & (self.children < nodes)
        inside = (
            (self.roots >= 0) & (self.roots < nodes),
            (self.starts >= 0) & (self.starts <= len(self.roots)),
        )
        if not (later[self.inputs >= 0].all() and all(part.all() for part in inside)):
            raise ValueError("The trees lead outside themselves.")

    def __call__(self, x: Array, folds: Array) -> Array:
        """Each row's sum in its own fold, which never saw it; or the mean over `EVERY_FOLD`."""
        if x.shape[1] <= self.inputs.max(initial=-1):
            raise ValueError("The trees need more inputs.")
        total = np.zeros(len(x))
        for fold in range(FOLDS):
            rows = np.flatnonzero((folds == fold) | (folds == EVERY_FOLD))
            found, roots = (
                np.zeros(len(rows)),
                self.roots[self.starts[fold] : self.starts[fold + 1]],
            )
            _add_leaves(
                np.ascontiguousarray(x[rows]), roots, self.inputs, self.values, self.children, found
            )
            total[rows] += found
        return np.where(folds == EVERY_FOLD, total / FOLDS, total)


@allocating_kernel
def _add_leaves(
    x: Array, roots: Array, inputs: Array, values: Array, children: Array, out: Array
) -> None:
    """Rows go down a tree together, a level at a time, so that no step waits on a branch."""
    nodes, going = np.empty(256, np.int64), np.empty(256, np.int64)
    for start in range(0, len(x), len(nodes)):
        count = min(len(nodes), len(x) - start)
        for root in roots:
            for row in range(count):
                nodes[row], going[row] = root, row
            left = count * (inputs[root] >= 0)
            while left:
                kept = 0
                for row in going[:left]:
                    node = nodes[row]
                    value = x[start + row, inputs[node]]
                    nodes[row] = node = children[
                        node, (value > values[node]) + 2 * (value != value)
                    ]
                    going[kept] = row
                    kept += inputs[node] >= 0
                left = kept
            for row in range(count):
                out[start + row] += values[nodes[row]]
