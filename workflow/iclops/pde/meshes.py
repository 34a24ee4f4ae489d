"""Meshes: the built-in domains, and a user's own through meshio."""

from pathlib import Path

import numpy as np
import skfem

from iclops.files.meshes import read_mesh


def interval(interior_nodes: int) -> skfem.Mesh:
    return skfem.MeshLine(np.linspace(0, 1, interior_nodes + 2))


def planar(name: str) -> skfem.Mesh:
    if name == "square":
        return skfem.MeshTri()
    if name == "lshape":
        return skfem.MeshTri.init_lshaped()
    nodes, triangles = read_mesh(Path(name))
    return skfem.MeshTri(nodes.T.copy(), triangles.T.copy())
