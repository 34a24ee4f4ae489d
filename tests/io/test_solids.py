"""Meshes in 3-D, and the tags of any mesh."""

import meshio
import numpy as np
import pytest
import skfem
from hypothesis import given, settings
from hypothesis import strategies as st
from skfem.io.meshio import to_meshio

from iclops.cli.main import main
from iclops.core.errors import IclopsError
from iclops.io.meshes import read_mesh
from iclops.pde.domain import domain_of
from iclops.pde.elements import Elements
from iclops.pde.nodal import NodalMesh
from iclops.systems.family import Systems

TICKS = np.linspace(0, 1, 3)
SOLIDS = {kind: kind.init_tensor(TICKS, TICKS, TICKS) for kind in (skfem.MeshTet, skfem.MeshHex)}


def saved(path, points, cells, **more):
    kind = {4: "tetra", 8: "hexahedron"}[cells.shape[1]]
    meshio.write(path, meshio.Mesh(points, [(kind, cells)], **more))
    return path


def arrays(mesh):
    plain = to_meshio(mesh)
    return plain.points.copy(), plain.cells[0].data.copy()


def measures(domain):
    """Of each material, and of each boundary."""
    elements = Elements(domain, 1, 1, np.empty(0, int))
    found = {str(tag): elements.cell_measures()[tag.members].sum() for tag in domain.materials}
    return found | {
        str(tag): elements.on_facets(tag.members).weights.sum() for tag in domain.given_boundaries
    }


@pytest.mark.parametrize("kind", [skfem.MeshTri, skfem.MeshQuad, skfem.MeshTet, skfem.MeshHex])
def test_scikit_fems_tags_keep_their_measure_under_refinement(tmp_path, kind):
    mesh = kind.init_tensor(*[np.array([0, 0.3, 1])] * kind.elem.refdom.dim())
    mesh = mesh.with_subdomains({"left": lambda x: x[0] < 0.3})
    mesh = mesh.with_boundaries({"strip": lambda x: (x[1] == 1) & (x[0] > 0.3)})
    mesh = mesh.with_boundaries({"seam": lambda x: x[0] == 0.3}, boundaries_only=False)
    mesh.save(tmp_path / "tagged.vtu")
    for times in (0, 2):
        found = measures(domain_of(read_mesh(tmp_path / "tagged.vtu"), times))
        assert found == pytest.approx({"left": 0.3, "strip": 0.7, "seam": 1})


def test_gmsh_groups_go_by_name_and_by_number(tmp_path):
    mesh = SOLIDS[skfem.MeshTet]
    top = mesh.facets.T[mesh.facets_satisfying(lambda x: x[2] == 1)]
    groups = [np.full(len(top), 1), np.where(mesh.p[0, mesh.t].mean(axis=0) < 0.5, 1, 7)]
    file = meshio.Mesh(
        mesh.p.T,
        [("triangle", top), ("tetra", mesh.t.T)],
        cell_data={"gmsh:physical": groups, "gmsh:geometrical": groups},
        field_data={"Lid": np.array([1, 2]), "steel": np.array([1, 3])},
    )
    meshio.write(tmp_path / "a.msh", file, "gmsh22")
    domain = domain_of(read_mesh(tmp_path / "a.msh"))
    assert measures(domain) == pytest.approx({"steel (1)": 0.5, "7": 0.5, "Lid (1)": 1})
    for key in ("lid", "1"):
        np.testing.assert_array_equal(domain.boundary(key), domain.boundary("zmax"))


def test_a_gmsh_4_surface_is_in_all_of_its_groups(tmp_path):
    (tmp_path / "a.msh").write_text(
        "$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$Entities\n0 0 2 0\n1 0 0 0 1 1 0 2 4 5 0\n"
        "2 0 0 0 1 1 0 1 5 0\n$EndEntities\n$Nodes\n1 4 1 4\n2 1 0 4\n1\n2\n3\n4\n0 0 0\n1 0 0\n"
        "0 1 0\n1 1 0\n$EndNodes\n$Elements\n2 2 1 2\n2 1 2 1\n1 1 2 3\n2 2 2 1\n2 2 4 3\n"
        "$EndElements\n"
    )
    assert measures(domain_of(read_mesh(tmp_path / "a.msh"))) == pytest.approx({"4": 0.5, "5": 1})


def test_abaqus_sets_and_an_array_of_numbers_are_tags(tmp_path):
    points, cells = arrays(SOLIDS[skfem.MeshHex])
    lower = np.flatnonzero(points[cells].mean(axis=1)[:, 2] < 0.5)
    sets = {
        "cell_sets": {"LOWER": [lower]},
        "point_sets": {"BASE": np.flatnonzero(points[:, 2] < 0.6)},
    }
    found = measures(domain_of(read_mesh(saved(tmp_path / "a.inp", points, cells, **sets))))
    assert found == pytest.approx({"LOWER": 0.5, "BASE": 3})
    data = {"mat_id": [np.arange(8) // 6], "stress": [np.linspace(0, 1, 8)]}
    found = measures(domain_of(read_mesh(saved(tmp_path / "a.vtk", points, cells, cell_data=data))))
    assert found == pytest.approx({"0": 0.75, "1": 0.25})


@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), kind=st.sampled_from(list(SOLIDS)))
def test_a_moved_and_renumbered_solid_keeps_its_volume(tmp_path_factory, seed, kind):
    rng, (points, cells) = np.random.default_rng(seed), arrays(SOLIDS[kind])
    points[(points == 0.5).all(axis=1)] += rng.uniform(-0.1, 0.1, 3)
    order = rng.permutation(len(points))
    mirrored = np.roll(cells, 4, axis=1) if kind is skfem.MeshHex else cells[:, [1, 0, 2, 3]]
    cells = np.where(rng.random((len(cells), 1)) < 0.5, cells, mirrored)
    turned = points[order] @ np.linalg.qr(rng.standard_normal((3, 3))).Q
    path = saved(tmp_path_factory.getbasetemp() / "solid.vtu", turned, np.argsort(order)[cells])
    domain = domain_of(read_mesh(path))
    elements = Elements(domain, 1, 1, domain.mesh.boundary_facets())
    assert (elements.cell_measures().sum(), len(elements.free)) == pytest.approx((1, 1))


@pytest.mark.parametrize("kind", SOLIDS)
@pytest.mark.parametrize(
    ("centre", "cause"), [([0.5, 0.5, 1.2], "inverted"), ([0.7, 0.6, 1], "flat")]
)
def test_an_inverted_or_flat_cell_is_named_with_its_place(tmp_path, kind, centre, cause):
    points, cells = arrays(SOLIDS[kind])
    points[(points == 0.5).all(axis=1)] = centre
    with pytest.raises(IclopsError, match=rf"bad\.vtu: .*{cause}.* at \(0\.\d+, 0\.\d+, [01]"):
        read_mesh(saved(tmp_path / "bad.vtu", points, cells))


@pytest.mark.parametrize("kind", SOLIDS)
@pytest.mark.parametrize(
    ("offset", "cause"),
    [([1, 0, 0], "coincide"), ([1, 0.1, 0.2], "touch without"), ([0.6, 0.3, 0.1], "overlap")],
)
def test_solids_that_touch_or_overlap_are_refused(tmp_path, kind, offset, cause):
    points, cells = arrays(SOLIDS[kind])
    both = np.vstack([points, points + offset]), np.vstack([cells, cells + len(points)])
    with pytest.raises(IclopsError, match=cause):
        read_mesh(saved(tmp_path / "two.vtu", *both))


def test_a_hexahedron_of_20_nodes_is_curved_like_one_of_27(tmp_path):
    """This bend is one that both can follow exactly, and it adds a sixth to the volume."""
    mesh = to_meshio(skfem.MeshHex2.from_mesh(skfem.MeshHex()))
    x, _, z = mesh.points.T
    points = mesh.points + np.outer(z * x * (1 - x), [0, 0, 1])
    for count in (20, 27):
        cells = [(f"hexahedron{count}", mesh.cells[0].data[:, :count])]
        meshio.write_points_cells(tmp_path / "bent.vtu", points, cells)
        elements = Elements(domain_of(read_mesh(tmp_path / "bent.vtu")), 2, 1, np.empty(0, int))
        assert elements.cell_measures().sum() == pytest.approx(7 / 6)


@pytest.mark.parametrize("basis", ["p1", "p2"])
def test_a_refined_mesh_is_written_with_the_files_nodes_first(tmp_path, basis):
    points, cells = arrays(SOLIDS[skfem.MeshTet])
    space = {"basis": basis, "mesh": str(saved(tmp_path / "a.vtu", points, cells)), "refine": 1}
    written = NodalMesh.of(Systems.resolve({"family": "elliptic", "space": space}).whole)
    np.testing.assert_array_equal(written.points[: len(points)], points)
    nodes = written.points[written.blocks[0][1]]
    np.testing.assert_allclose(np.linalg.det(nodes[:, 1:4] - nodes[:, :1]), 1 / 64)
    for place, ends in enumerate(
        [[0, 1], [1, 2], [0, 2], [0, 3], [1, 3], [2, 3]][: nodes.shape[1] - 4], 4
    ):
        np.testing.assert_allclose(nodes[:, place], nodes[:, ends].mean(axis=1))


def test_the_command_says_what_it_understood(tmp_path, capsys):
    disc = skfem.MeshTri2.init_circle(3).with_boundaries({"east": lambda x: x[0] > 0})
    disc.save(tmp_path / "disc.vtu")
    main(["mesh", str(tmp_path / "disc.vtu")])
    main(["mesh", "bracket"])
    said = capsys.readouterr().out
    polygon = 16 * np.sin(np.pi / 16)
    for line in (
        "256 triangles with 145 corners",
        f"Area: {polygon:.6g}, or 3.1415",
        f"east: 16 facets, length {32 * np.sin(np.pi / 32):.6g}",
        "p1: 113 and 145",
        "wall: 9 hexahedra, volume 0.072",
        "hole: 4 facets, area 0.16",
    ):
        assert line in said


def test_other_peoples_meshes_are_solved(rng, real_data):
    """With V = 1 and no flux, the source 1 has the solution 1."""
    paths = [path for path in sorted(real_data("meshes").glob("*/*")) if path.suffix]
    assert paths
    for path in paths:
        space = {"basis": "eigen", "dim": 4, "mesh": str(path)}
        tasks = {"space": space, "potential": 1, "boundaries": {"rest": "neumann"}}
        family = Systems.resolve({"family": "elliptic", **tasks})
        load = family.built.load(lambda x: np.ones((len(x), 1)), 1)
        found = family.built.modes @ np.linalg.solve(family.sample(rng, 1)[0], load)
        np.testing.assert_allclose(found, 1, atol=1e-5, err_msg=path.name)
