"""Meshes: the built-in domains, and a user's own through meshio."""

import numpy as np
import skfem

from iclops.common.paths import MeshPath


def interval(interior_nodes: int) -> skfem.Mesh:
    return skfem.MeshLine(np.linspace(0, 1, interior_nodes + 2))


def planar(name: str) -> skfem.Mesh:
    """The built-in domain of this name, or else the mesh in this file."""
    if name == "square":
        return skfem.MeshTri()
    if name == "lshape":
        return skfem.MeshTri.init_lshaped()
    nodes, triangles = MeshPath(name).read()
    return skfem.MeshTri(nodes.T.copy(), triangles.T.copy())
