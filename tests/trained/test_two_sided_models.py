"""Using a two-sided model, in Python and on the command line."""

import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image, ImageCms
from scipy import sparse

import iclops
from iclops.cli.main import main
from iclops.transport.trained.colours import recoloured
from support import ROOT, tiny_transport, tiny_two_sided


@pytest.fixture(scope="module")
def files(study):
    train = {"steps": 2, "prompt_length": 256, "batch": 1}
    found = study(
        tiny_two_sided(train=train, model={"architecture": "two_sided"}), tiny_transport()
    )
    return {name: path.resolve() for name, path in found.items()}


@pytest.fixture
def model(files):
    return iclops.load(files["pairs"])


@pytest.fixture
def transport(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda words, name="pairs": main(["transport", str(files[name]), *words.split()])


def relative_error(found, truth):
    return np.sqrt(np.mean((found - truth) ** 2, axis=0)) / truth.std(axis=0)


def test_in_one_dimension_it_finds_the_monotone_map(model, rng):
    source, target = rng.standard_normal(1500), np.exp(rng.standard_normal(900) / 2)
    assert relative_error(model.transport(target, source)[:, 0], np.exp(source / 2)) < 0.2


def test_a_conditioned_map_gives_the_same_answers(model, rng):
    source, target, query = rng.standard_normal((3, 40, 130))
    expected = model.transport(target[:25], source=source, query=query)
    prompted = model.condition(target[:25], source)
    np.testing.assert_array_equal(prompted.transport(query), expected)
    np.testing.assert_allclose(prompted.transport(query[0])[0], expected[0], atol=1e-4)
    np.testing.assert_array_equal(prompted.transport(), prompted.transport(source))
    assert isinstance(model.transport(torch.tensor(target), source), torch.Tensor)


def test_the_command_keeps_names_and_units(transport, rng, capsys):
    units, names = np.array([1e4, 1e-3, 0]), ["pressure (Pa)", "=depth", "run"]
    source, target = (rng.standard_normal((count, 3)) * units + 5 for count in (3000, 500))
    pd.DataFrame(source, columns=names).iloc[:, ::-1].to_csv("a.csv", index=False)
    pd.DataFrame(2 * target, columns=names).to_parquet("b.parquet")
    transport("--source a.csv --target b.parquet --out c.parquet")
    answer = pd.read_parquet("c.parquet")
    assert list(answer) == names
    assert (answer.run == 10).all()
    assert (relative_error(answer.to_numpy()[:, :2], 2 * source[:, :2]) < 0.25).all()
    said = capsys.readouterr().err
    assert "a.csv: the map is made from 2,048 of its 3,000 points" in said
    assert "each column in units of its own spread" in said


def test_columns_are_scaled_only_if_their_units_seem_mixed_or_on_request(model, rng):
    source, target = (rng.gamma(2, size=(2, 50, 30)) - 1) / np.arange(1, 31) ** 1.5
    source[:, 0] = target[:, 0] = [0.3, 0.1 + 0.2] * 25
    scored = model.map_function()(source, target, source)
    np.testing.assert_array_equal(model.transport(target, source), scored)
    scaled, units = model.transport(target, source, scale_columns=True), 10.0 ** (np.arange(30) % 5)
    assert not np.allclose(scaled, scored, atol=0.01)
    with pytest.warns(UserWarning, match="--no-scale-columns"):
        found = model.transport(target * units, source * units)
    np.testing.assert_allclose(found / units, scaled, atol=1e-3)


def test_a_query_without_names_has_the_sources_order_and_a_map_keeps_its_own_source(model, rng):
    values = rng.standard_normal((2, 20, 3)) + np.array([0, 5, 9])
    source, target = (pd.DataFrame(side, columns=list("xyz"), copy=False) for side in values)
    prompted = model.condition(target[list("zxy")], source)
    expected = prompted.transport(source)
    np.testing.assert_array_equal(prompted.transport(values[0]), expected)
    prompted = model.condition(values[1], values[0])
    values += 5
    np.testing.assert_allclose(prompted.transport()[:, [2, 0, 1]], expected, atol=1e-3)


def frame(columns, rows=9):
    return pd.DataFrame(
        np.sin(np.arange(rows * len(columns))).reshape(rows, -1), None, list(columns)
    )


@pytest.mark.parametrize(
    ("source", "query", "message"),
    [
        (frame("xz"), None, "only source has z, and only target has y"),
        (frame("xyz"), None, "only source has z"),
        (frame("xy"), frame("ab"), "only query has a, b, and only source has x, y"),
        (np.ones((9, 3)), None, "source has 3, and target has 2"),
        (frame("xy", 1), None, "source has only one point"),
        (np.ones((0, 2)), None, "source is empty"),
        (frame("xy").replace(0, np.nan), None, "source, row 1, column 1: nan"),
        (np.ones((9, 2, 2)), None, "source: expected one sample a row"),
        (None, None, "needs samples of the source"),
    ],
)
def test_bad_samples_are_named(model, source, query, message):
    with pytest.raises(iclops.IclopsError, match=message):
        model.transport(frame("xy"), source, query)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_grid_of_colours_gives_the_maps_own_answer(channels, rng):
    pixels = np.concatenate([rng.random((500, channels)), np.eye(2, channels)])

    def move(colours):
        return np.sin(colours + colours[:, ::-1] / 2)

    np.testing.assert_allclose(recoloured(move, pixels), move(pixels), atol=1e-3)


def paint(rng):
    """A dark picture whose left edge is transparent and white, and a red one."""
    dark = np.dstack([rng.integers(0, 100, (20, 30, 3)), np.full((20, 30), 255)])
    dark[:, :5] = 255, 255, 255, 0
    Image.fromarray(dark.astype(np.uint8)).save("a.png")
    Image.fromarray((rng.integers(0, 50, (25, 25, 3)) + np.array([180, 40, 0])).astype("u1")).save(
        "b.bmp"
    )
    return dark


def test_colours_are_transferred_and_transparency_is_kept(transport, rng):
    dark = paint(rng)
    transport("--source a.png --target b.bmp --out c.png")
    found = np.asarray(Image.open("c.png"))
    np.testing.assert_array_equal(found[..., 3], dark[..., 3])
    expected = dark[:, 5:, :3] / 2 + [180, 40, 0]
    assert np.abs(found[:, 5:, :3] - expected).mean() < 3


def test_the_shipped_example_of_colours_draws_its_figure(transport, files, rng):
    paint(rng)
    script = [sys.executable, ROOT / "config/examples/colours.py", files["pairs"], "b.bmp", "a.png"]
    subprocess.run(script, check=True)
    assert np.asarray(Image.open("recoloured.png")).mean() == pytest.approx(50, abs=5)
    assert Image.open("colours.png").width > 800


@pytest.mark.parametrize(
    ("words", "name", "message"),
    [
        ("--target b.bmp --out c.png", "pairs", "give --source"),
        ("--source a.png --target b.bmp --out c.png -n 5", "pairs", "-n and --latent do not apply"),
        (
            "--source t.csv --target b.bmp --out c.png",
            "pairs",
            "b.bmp is a picture and t.csv is not",
        ),
        ("--source a.png --target b.bmp --out c.csv", "pairs", "the output must be a .png"),
        ("--source a.png --target b.bmp --out c.jpg", "pairs", "a.png is partly transparent"),
        ("--source a.png --target b.bmp --out a.png", "pairs", "would overwrite the input"),
        ("--source cut.png --target b.bmp --out c.png", "pairs", "cut.png cannot be read"),
        ("--source a.png --target b.bmp --out c.png --carry 1", "pairs", "--carry does not apply"),
        ("--target t.csv --out c.csv --picture c.png", "moved", "--picture needs a two-sided"),
        ("--source a.png --target b.bmp --out c.png", "moved", "only `architecture: two_sided`"),
    ],
)
def test_the_command_says_what_is_wrong(transport, rng, words, name, message):
    paint(rng)
    Path("cut.png").write_bytes(Path("a.png").read_bytes()[:200])
    with pytest.raises(SystemExit, match=message):
        transport(words, name)
    assert not list(Path().glob("c.*"))


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("cellID", 7 * np.arange(40), "an id"),
        ("ObjectNumber", np.arange(40) % 9, "an id"),
        ("leiden_0.5", np.arange(40) % 3, "a label"),
        ("y", np.arange(40) % 3, "a label"),
        ("w", np.linspace(1, 2, 40), "a weight"),
        ("evtweight", np.linspace(1, 2, 40), "a weight"),
        ("percent", np.linspace(1, 4, 40), "a weight"),
        ("userid", 7 * np.arange(40)[::-1], "an id"),
        ("SEQN", np.arange(40) ** 2, "an id"),
        ("y_true", np.arange(40) % 3, "a label"),
        ("count", np.arange(40) % 3, "a weight"),
        ("k", np.arange(40), "an id"),
        ("Cluster", np.arange(40) % 3, "a label"),
        ("sample weight", np.linspace(1, 2, 40), "a weight"),
        ("p", np.linspace(1, 2, 40) / 60, "a weight"),
    ],
)
def test_an_id_a_label_or_a_weight_is_never_moved(files, model, rng, name, values, kind):
    table = pd.DataFrame({"u": rng.standard_normal(40), name: values})
    with pytest.raises(iclops.IclopsError, match=f"target: column {name} looks like {kind}"):
        iclops.load(files["moved"]).transport(table, table)
    options = {}
    if kind == "a weight" and name not in ("p", "percent"):  # which add up to 1 and 100
        with pytest.raises(iclops.IclopsError, match=f"column {name} looks like a weight"):
            model.transport(table, table)
        options = {"source_weights": name, "target_weights": name}
    found = model.transport(table.assign(u=table.u + 9), table, **options)
    pd.testing.assert_series_equal(found[name], table[name])
    assert found.u.mean() == pytest.approx(9, abs=0.5)


def test_a_bodys_weight_and_ranks_are_coordinates(model, rng):
    bodies = pd.DataFrame(rng.normal([170, 70], 9, (40, 2)), columns=["height", "weight"])
    ranks = bodies.rank().to_numpy()
    assert relative_error(model.transport(bodies + 5, bodies), bodies.to_numpy() + 5).max() < 0.5
    assert relative_error(model.transport(ranks + 5, ranks), ranks + 5).max() < 0.5


@pytest.mark.parametrize("name", ["NO", "UV index", "molecular_weight", "birthweight"])
def test_so_are_measurements_with_like_names(files, rng, name):
    table = pd.DataFrame({"u": rng.standard_normal(40), name: rng.integers(9, size=40)})
    with warnings.catch_warnings(action="ignore"):
        assert iclops.load(files["pairs"]).transport(table, table).shape == (40, 2)
        line = np.column_stack([np.arange(20), np.ones(20)])
        assert iclops.load(files["moved"]).transport(table.values, query=line).shape == (20, 2)


def test_a_damaged_profile_is_ignored(transport, rng):
    Image.fromarray(rng.integers(256, size=(9, 9, 3), dtype=np.uint8)).save("a.png")
    Image.new("RGB", (9, 9), (170, 40, 70)).save("b.png", icc_profile=b"damaged")
    transport("--source a.png --target b.png --out c.png")
    np.testing.assert_allclose(np.mean(Image.open("c.png"), axis=(0, 1)), (170, 40, 70), atol=1)


def test_sparse_samples_are_moved_as_dense_ones(model, transport, rng):
    source, target = (sparse.random_array((40, 5), density=0.5, rng=rng).tocsr() for _ in "ab")
    expected = model.transport(target.toarray(), source.toarray())
    np.testing.assert_array_equal(model.transport(target, source), expected)
    sparse.save_npz("a.npz", source)
    sparse.save_npz("b.npz", target)
    transport("--source a.npz --target b.npz --out c.npy")
    np.testing.assert_array_equal(np.load("c.npy"), expected)


def test_a_pictures_colours_are_those_that_its_profile_gives(transport, rng):
    """The profile is sRGB's with the tags of red and green swapped."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"tXYZ").replace(b"gXYZ", b"rXYZ").replace(b"tXYZ", b"gXYZ")
    Image.fromarray(rng.integers(256, size=(9, 9, 3), dtype=np.uint8)).save("a.png")
    Image.new("RGB", (9, 9), (170, 40, 70)).save("b.png", icc_profile=swapped)
    transport("--source a.png --target b.png --out c.png")
    np.testing.assert_allclose(np.mean(Image.open("c.png"), axis=(0, 1)), (40, 170, 70), atol=1)
