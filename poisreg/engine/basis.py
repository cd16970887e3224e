"""Orthonormal coordinates, in which an ill-conditioned design's normal equations are safe."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from poisreg.design.block import Block
from poisreg.design.design import Design, compact
from poisreg.design.layout import Layout
from poisreg.engine.inverse import Inverse

_CANCELS_TOO_MUCH = 1e9


@dataclass(frozen=True, eq=False)
class Basis:
    design: Design  # in the new coordinates
    raw: np.ndarray  # Z @ raw are the new dense columns
    back: sparse.csr_array  # from new coordinates to coefficients

    @classmethod
    def of(cls, design: Design, bases: list[np.ndarray], lengths: np.ndarray) -> "Basis":
        """From each predictor's orthonormal basis. The diagonal block stays as it is, and comes first."""
        old, held = design.layout, len(design.diagonal)
        whole = sparse.block_diag([sparse.csr_array(basis) for basis in bases], format="csr")
        width = whole.shape[1]
        layout = replace(old, dense=width) if held else Layout(width)
        ends = np.cumsum([0, *(basis.shape[1] for basis in bases)])
        identity = sparse.eye_array(layout.width, format="csc")
        maps = [identity[:, start:end] for start, end in itertools.pairwise(ends)]
        if held:
            coded = sparse.csc_array(design.maps[0][:, design.diagonal][old.dense :])
            maps[0] = sparse.hstack([identity[:, width:] @ coded, maps[0]])
        rebased = replace(
            design,
            layout=layout,
            maps=tuple(map(compact, maps)),
            constant=(False,) * len(maps),
            diagonal=np.arange(held),
        )
        raw = np.hstack([part @ basis for part, basis in zip(design.maps, bases, strict=True)])
        if (abs(whole).T @ lengths).max(initial=0) > _CANCELS_TOO_MUCH:
            raw = raw.astype(np.longdouble)
        kept = sparse.eye_array(design.size, format="csc")[:, design.diagonal]
        return cls(rebased, raw, sparse.hstack([kept, whole], format="csr"))

    def applied(self, block: Block) -> Block:
        return replace(block, layout=self.design.layout, dense=block.times(self.raw).astype(float, copy=False).T)

    def restored(self, inverse: Inverse) -> Inverse:
        return replace(inverse, diagonal=self.back @ inverse.diagonal, root=self.back @ inverse.root)
