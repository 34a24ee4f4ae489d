"""What a model's file holds of its mesh and its PDE."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import meshio
import numpy as np

from iclops.core.weights import Arrays, section
from iclops.io.meshes import mesh_file_of
from iclops.pde.calibration.calibrator import Calibrator
from iclops.pde.domain import domain_of, further_nodes
from iclops.pde.elements import Elements
from iclops.pde.equation import Equation
from iclops.pde.nodal import NodalMesh, sparse_from
from iclops.pde.whole_mesh import System, WholeMesh
from iclops.systems.reduction import Basis


class StoredMesh:
    def __init__(self, path: Path, arrays: Arrays, description: dict[str, Any]) -> None:
        self._arrays, self._description = arrays, description
        self.nodes = NodalMesh.restore(arrays)
        self.is_affine = any(np.any(arrays.get(f"whole.{n}")) for n in ("fixed_values", "flux"))
        if isinstance(self.nodes.to_nodes, np.ndarray):
            self._migrate(path)

    @cached_property
    def whole(self) -> WholeMesh:
        return WholeMesh.restore(section("whole", self._arrays), self._description["whole"])

    @cached_property
    def basis(self) -> Basis | None:
        """If it is one of eigenfunctions."""
        if "modes" not in self._arrays:
            return None

        typical = System(self.whole, sparse_from(section("typical", self._arrays)))
        return Basis(self._arrays["modes"], typical)

    @property
    def axes(self) -> list[int]:
        """The coordinates that vary."""
        spans = np.ptp(self.nodes.points[self.nodes.blocks[0][1].ravel()], axis=0)
        return sorted(np.argsort(-spans)[: len(self._arrays["whole.vertices"])].tolist())

    @property
    def cells(self) -> list[tuple[str, np.ndarray]]:
        """The file's own, unless some were split."""
        return list(self.nodes.split.items()) or self.nodes.blocks

    @cached_property
    def calibrator(self) -> Calibrator:
        stored = section("weights.equation", self._arrays), self._description["equation"]
        return Calibrator(self.whole, Equation.restore(*stored))

    def _migrate(self, path: Path) -> None:
        """Format 2 has the eigenfunctions at the nodes alone. The elements are built anew."""
        old = self.nodes
        file = mesh_file_of(path, meshio.Mesh(old.points, old.blocks))
        modes = old.to_nodes.reshape(len(old.points), -1)
        is_linear = all(
            np.allclose(modes[nodes], modes[corners].mean(axis=1), 0, 1e-9 * np.abs(modes).max())
            for nodes, corners in further_nodes(file)
        )
        elements = Elements(domain_of(file), 2 - is_linear, old.components, np.empty(0, int))
        mesh, is_fixed = elements.domain.mesh, np.isin(elements.file_nodes, old.fixed)
        facets = np.flatnonzero(is_fixed[mesh.facets].all(axis=0))
        facets = facets[[is_fixed[elements.nodes_on(each)].all() for each in facets[:, None]]]
        self.whole = WholeMesh.homogeneous(replace(elements, fixed_facets=facets))
        self.nodes, space = NodalMesh.of(self.whole), self.whole.space
        laplacian = space.stiffness.matrix() + space.full_mass / space.extent.max() ** 2
        modes = self.nodes.to_coefficients @ old.to_nodes
        self.basis = Basis(modes, System(self.whole, laplacian), is_corrected=False)
