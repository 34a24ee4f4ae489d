"""A mesh file gives the right domain, or is refused with the cause."""

import re

import meshio
import numpy as np
import pytest
import skfem
from hypothesis import given
from hypothesis import strategies as st
from skfem.models.poisson import laplace, unit_load

from iclops.core.errors import IclopsError
from iclops.io.meshes import read_mesh
from iclops.pde.domain import domain_of

PEAK = 9 / 128  # of −Δu = 1 on the unit square, by the five-point scheme with h = 1/4
GRID = np.array([[x / 4, y / 4, 0] for y in range(5) for x in range(5)])
QUADS = np.array([[0, 1, 6, 5]]) + np.array([[5 * y + x] for y in range(4) for x in range(4)])
TRIANGLES = np.concatenate([QUADS[:, [0, 1, 2]], QUADS[:, [0, 2, 3]]])


def saved(path, points=GRID, cells=(("triangle", TRIANGLES),), **options):
    meshio.write(path, meshio.Mesh(np.array(points, float), list(cells)), **options)
    return path


def poisson(path):
    """The number of unknowns, the area, and the solution's peak."""
    mesh = domain_of(read_mesh(path)).mesh
    basis = skfem.Basis(mesh, skfem.ElementTriP1())
    load, walls = unit_load.assemble(basis), mesh.boundary_nodes()
    solution = skfem.solve(*skfem.condense(laplace.assemble(basis), load, D=walls))
    return len(mesh.interior_nodes()), load.sum(), solution.max()


def abaqus(element, points=GRID):
    nodes = [f"{n + 1}, {x}, {y}" for n, (x, y, _) in enumerate(points)]
    cells = [", ".join(map(str, [n + 1, *cell + 1])) for n, cell in enumerate(QUADS)]
    return "\n".join(["*NODE", *nodes, f"*ELEMENT, TYPE={element}", *cells, ""])


def test_cells_of_two_physical_groups_count_once(tmp_path, notes):
    cells = [("triangle", TRIANGLES), ("triangle", TRIANGLES[:9, ::-1])]
    path = saved(tmp_path / "groups.msh", cells=cells, file_format="gmsh22", binary=False)
    assert poisson(path) == pytest.approx((9, 1, PEAK))
    assert notes == [f"Read {path}: 25 nodes and 32 triangles; passed over 9 cells listed twice"]


def test_other_planes_formats_and_elements(tmp_path):
    (tmp_path / "strain.inp").write_text(abaqus("CPE4R"))
    saved(tmp_path / "upright.vtu", GRID[:, [0, 2, 1]])
    saved(tmp_path / "fenics.xdmf", GRID[:, :2])
    saved(tmp_path / "survey.vtu", GRID + np.array([5e5, 5e6, 300]))
    for name in ("strain.inp", "upright.vtu", "fenics.xdmf", "survey.vtu"):
        assert poisson(tmp_path / name) == pytest.approx((9, 1, PEAK))


@pytest.mark.parametrize(
    ("merged", "polygon"),
    [
        ([5, 6], [6, 7, 8, 13, 12, 11]),
        ([0, 1, 2, 4, 6], [0, 1, 2, 3, 8, 13, 12, 7, 6, 11, 10, 5]),  # no corner sees all others
    ],
)
def test_a_polygon_is_no_hole(tmp_path, merged, polygon):
    cells = [("quad", np.delete(QUADS, merged, axis=0)), ("polygon", [polygon])]
    unknowns, area, peak = poisson(saved(tmp_path / "polygon.vtu", cells=cells))
    assert (unknowns, area, peak) == (9, pytest.approx(1), pytest.approx(PEAK, rel=0.1))


@given(seed=st.integers(0, 10**6))
def test_moved_and_renumbered_quadrilaterals_keep_their_area(tmp_path_factory, seed):
    """Some of them are no longer convex, and only one diagonal splits those."""
    rng = np.random.default_rng(seed)
    points = GRID.copy()
    points[[6, 8, 16, 18], :2] += rng.choice([-0.15, 0, 0.15], (4, 2))
    quads = [np.roll(quad, rng.integers(4))[:: rng.choice([1, -1])] for quad in QUADS]
    path = saved(tmp_path_factory.getbasetemp() / "moved.vtu", points, [("quad", quads)])
    assert poisson(path)[:2] == pytest.approx((9, 1))


@pytest.mark.parametrize(
    ("offset", "cause"),
    [
        ([1, 0], r"coincide, as at \(1, "),
        ([1 + 1e-7, 0], r"near \(1, .*touch without sharing"),
        ([1, 0.1], r"near \(1, .*touch without sharing"),
        ([0.6, 0.3], "cells overlap"),
    ],
)
def test_two_parts_that_touch_or_overlap_are_refused(tmp_path, offset, cause):
    points = np.concatenate([GRID, GRID + np.array([*offset, 0])])
    cells = [("triangle", TRIANGLES), ("triangle", TRIANGLES + 25)]
    with pytest.raises(IclopsError, match=cause):
        read_mesh(saved(tmp_path / "two.vtu", points, cells))


@pytest.mark.parametrize(("gap", "warns"), [(1e-3, True), (0.1, False)])
def test_a_real_gap_is_kept(tmp_path, notes, gap, warns):
    points = np.concatenate([GRID, GRID + np.array([1 + gap, 0, 0])])
    cells = [("triangle", TRIANGLES), ("triangle", TRIANGLES + 25)]
    assert poisson(saved(tmp_path / "two.vtu", points, cells)) == pytest.approx((18, 2, PEAK))
    assert any("narrow gap" in note for note in notes) == warns


def test_a_fold_and_a_hanging_node_are_refused(tmp_path):
    folded = GRID.copy()
    folded[12, :2] = 0.8, 0.6
    with pytest.raises(IclopsError, match="a cell is inverted"):
        read_mesh(saved(tmp_path / "fold.vtu", folded))
    cells = [("quad", [*np.delete(QUADS, [5, 6], axis=0), [6, 8, 13, 11]])]
    with pytest.raises(IclopsError, match="touch without sharing"):
        read_mesh(saved(tmp_path / "hanging.vtu", cells=cells))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.msh", {"file_format": "gmsh22", "binary": False}),
        ("a.msh", {"file_format": "ansys", "binary": False}),
        ("a.vtk", {"file_format": "vtk42", "binary": False}),
        ("a.ply", {"binary": False}),
        ("a.ply", {"binary": True}),
        ("a.off", {}),
        ("a.bdf", {}),
        ("a.dat", {}),
        ("a.stl", {}),
    ],
)
def test_a_mesh_that_is_cut_short_is_refused(tmp_path, name, options):
    path = saved(tmp_path / name, cells=[("triangle", TRIANGLES.astype(np.int32))], **options)
    data = path.read_bytes()
    assert len(read_mesh(path).cells) == 32
    for end in [*range(5, len(data) - 60, 97), len(data) - 26]:
        path.write_bytes(data[:end])
        with pytest.raises(IclopsError, match=name):
            read_mesh(path)


def test_what_meshio_cannot_read_gets_advice(tmp_path):
    (tmp_path / "parts.inp").write_text(abaqus("CPS4") + abaqus("CPS4", GRID + 2))
    (tmp_path / "all.msh").write_text(
        "$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$Entities\n0 1 1 0\n1 0 0 0 1 0 0 1 7 0\n"
        "1 0 0 0 1 1 0 0 0\n$EndEntities\n$Nodes\n1 3 1 3\n2 1 0 3\n1\n2\n3\n0 0 0\n1 0 0\n0 1 0\n"
        "$EndNodes\n$Elements\n2 2 1 2\n1 1 1 1\n1 1 2\n2 1 2 1\n2 1 2 3\n$EndElements\n"
    )
    for name, cause in {"parts.inp": "as one part", "all.msh": "Mesh.SaveAll = 0"}.items():
        with pytest.raises(IclopsError, match=cause):
            read_mesh(tmp_path / name)


def test_a_mesh_file_keeps_its_order_and_loses_its_unused_nodes(tmp_path):
    points = np.array([[9, 9, 0], *([x, y, 0] for y in range(3) for x in range(3))], float)
    quads = np.array([[0, 1, 4, 3], [1, 2, 5, 4], [3, 4, 7, 6], [4, 5, 8, 7]]) + 1
    meshio.write_points_cells(tmp_path / "grid.vtu", points, [("line", [[1, 2]]), ("quad", quads)])
    mesh = domain_of(read_mesh(tmp_path / "grid.vtu")).mesh
    np.testing.assert_array_equal(mesh.p.T, points[1:, :2])
    assert (mesh.nelements, list(mesh.interior_nodes())) == (8, [4])


@pytest.mark.parametrize(
    ("points", "cells", "cause"),
    [
        (np.eye(2, 3), [("line", [[0, 1]])], "2-D or 3-D cells"),
        (np.eye(6, 3), [("wedge", [range(6)])], "wedge are not supported"),
        (np.eye(3), [("triangle", [[0, 1, 2]])], "plane"),
        ([[0, 0, 0], [1, 0, 0], [2, 0, 0]], [("triangle", [[0, 1, 2]])], "triangle 1 is flat"),
        (None, None, "cannot read"),
    ],
)
def test_a_bad_mesh_is_named(tmp_path, points, cells, cause):
    path = tmp_path / "bad.vtu"
    path.write_text("not a mesh")
    if cells:
        meshio.write_points_cells(path, np.array(points, float), cells)
    with pytest.raises(IclopsError, match=rf"bad\.vtu.*{cause}"):
        read_mesh(path)


def test_an_abaqus_file_is_read_whole_or_refused(tmp_path):
    path, text = tmp_path / "a.inp", abaqus("CPS4")
    path.write_text(text.replace("\n16, 19,", "\n** steel\n16, 19,"))
    assert "steel" in path.read_text()
    assert poisson(path) == pytest.approx((9, 1, PEAK))
    for cause, changed in {
        "SYSTEM=C": text.replace("*NODE", "*NODE, SYSTEM=C"),
        "2 .INSTANCE": text + "*Instance, name=a\n*End Instance\n" * 2,
    }.items():
        path.write_text(changed)
        with pytest.raises(IclopsError, match=cause):
            read_mesh(path)


def test_an_included_abaqus_file_is_read_like_the_rest(tmp_path):
    nodes, cells = abaqus("CPE4R, ELSET=steel").removeprefix("*NODE\n").split("*ELEMENT")
    (tmp_path / "nodes.inp").write_text(nodes.replace("\n9,", "\n** more\n9,"))
    (tmp_path / "cells.inp").write_text(f"*ELEMENT{cells}")
    (path := tmp_path / "a.inp").write_text(
        "*NODE\n*INCLUDE, INPUT=nodes.inp\n*Include, input=cells.inp\n"
    )
    assert poisson(path) == pytest.approx((9, 1, PEAK))
    assert [tag.name for tag in read_mesh(path).materials] == ["steel"]


def test_a_vtu_in_pieces_is_refused(tmp_path):
    path = saved(tmp_path / "a.vtu", binary=False)
    path.write_text(re.sub("(?s)<Piece.*</Piece>", lambda piece: 2 * piece[0], path.read_text()))
    with pytest.raises(IclopsError, match="one piece"):
        read_mesh(path)


def test_a_cell_of_a_med_file_is_in_all_the_groups_of_its_family(tmp_path):
    families = {"cell_tags": [np.repeat([-1, -2, 0, -1], 8)]}
    on_left = {"point_tags": (GRID[:, 0] == 0).astype(int)}
    mesh = meshio.Mesh(GRID, [("triangle", TRIANGLES)], on_left, families)
    mesh.cell_tags, mesh.point_tags = {-1: ["steel"], -2: ["heated", "steel"]}, {1: ["left"]}
    mesh.write(tmp_path / "a.med")
    found = read_mesh(tmp_path / "a.med")
    sizes = {tag.name: len(tag.members) for tag in found.materials + found.boundaries}
    assert sizes == {"steel": 24, "heated": 8, "left": 4}


def test_a_vtu_file_of_version_2_is_read(tmp_path):
    path = saved(tmp_path / "a.vtu")
    path.write_bytes(path.read_bytes().replace(b'Grid" version="0.1"', b'Grid" version="2.2"'))
    assert b'version="2.2"' in path.read_bytes()
    assert poisson(path) == pytest.approx((9, 1, PEAK))
