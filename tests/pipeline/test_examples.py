"""The example configs run as written, and their models can be used."""

import contextlib
import json
import shutil
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import iclops
from iclops.cli.main import main
from iclops.report.selection import select
from iclops.systems.prior import fitting
from support import ROOT, blank_figures, plan_of, publications_of, run_here

EXAMPLES = sorted(path.stem for path in ROOT.glob("config/examples/*.yaml"))
COLUMNS = (
    "experiment seed method shift group train_tasks train_prompt_length test_prompt_length "
    "metric norm value stderr"
)


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    shutil.copytree(ROOT / "config/examples", folder / "config/examples")
    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "_CALIBRATION_FLOPS", 0)  # no test here reads the error bounds
        for name in EXAMPLES:
            with blank_figures("*.pdf"):  # each is rendered as a PNG
                run_here(plan_of(f"config/examples/{name}.yaml"))
        yield folder


def value(experiment, metric, **where):
    table = pd.read_parquet(f"results/{experiment}/metrics.parquet")
    return select(
        table, metric, test_prompt_length=table.test_prompt_length.max(), **where
    ).value.item()


def test_each_experiment_publishes_the_documented_files():
    records = list(Path("results").glob("*/*/experiment.json"))
    assert {record.parts[1] for record in records} == set(EXAMPLES)
    for record in records:
        table = pd.read_parquet(record.with_name("metrics.parquet"))
        extra = ["model", "horizon"] if record.parts[1] == "own-operators" else []
        assert list(table) == COLUMNS.split() + extra
        assert table.notna().all().all()
        assert not table.duplicated(COLUMNS.split()[:-2] + extra).any()
        assert {"methods.png", "methods.pdf", "summary.csv", "tables.tex"} <= {
            p.name for p in record.parent.iterdir()
        }
        model = json.loads(record.read_text())["models"][0]
        assert (model["device"], model["versions"]["numpy"]) == ("cpu", np.__version__)
    assert Path("results/meshes/overlay-domains.pdf").exists()


@pytest.mark.parametrize("study", EXAMPLES)
def test_the_rules_outputs_are_the_files_that_get_published(study):
    publications = publications_of(plan_of(f"config/examples/{study}.yaml"))
    declared = {
        file for name in (*publications.experiments, None) for file in publications.files(name)
    }
    found = {path for path in publications.root.rglob("*") if path.is_file()}
    assert {path.name for path in found ^ declared} == {".published.json", "study.json"}


def test_the_models_learn():
    for experiment in ("meshes/square", "meshes/ring", "matrices/upwind"):
        assert value(experiment, "relative_error") < 0.06
    names = "error_in_basis", "relative_error", "basis_error"
    within, whole, uncorrected = (value("meshes/l-shape", name) for name in names)
    assert within < 0.06 < whole < uncorrected
    assert value("meshes/l-shape", "mse_in_basis", method="oracle") == pytest.approx(17 / 16000)
    assert value("schemes/across-schemes", "relative_error", shift="differences") < 0.15
    ridge, least = (
        value("schemes/noisy-labels", "relative_mse", method=m) for m in ("ridge", "least_squares")
    )
    assert ridge < least
    assert value("own-code/tridiagonal", "relative_error") < value(
        "own-code/tridiagonal", "relative_error", method="nearest_pair"
    )
    assert value("own-code/skewed", "l2_uvp") < value(
        "own-code/skewed", "l2_uvp", method="untrained"
    )
    stirring = partial(value, "own-operators/stirring", "relative_error")
    assert stirring(model="*Spectral") < 0.1 * stirring(model="*Spectral", method="last_frame")
    assert stirring(model="transformer") < stirring(model="transformer", method="no_prompt")
    bracket = partial(value, "elasticity/bracket")
    assert bracket("relative_error") < 0.1 * bracket("relative_error", method="no_prompt")
    assert bracket("full_error") < 1e-9 < 0.01 < bracket("basis_error")
    for experiment in ("samples/images", "samples/clouds"):
        assert value(experiment, "class_fidelity") > 0.9
    assert value("samples/table", "mmd2", shift="held_out", group="wave") < 0.05


def test_solve_on_the_command_line_and_in_python(rng, capsys):
    matrix = 2.5 * np.eye(4) - 0.8 * np.eye(4, k=-1) - 0.3 * np.eye(4, k=1)
    x, query = rng.standard_normal((20_000, 4)), rng.standard_normal((5, 4))
    y = np.linalg.solve(matrix, x.T).T
    np.save("x.npy", x)
    pd.DataFrame(y).to_csv("y.csv", sep=";", decimal=",", encoding="utf-16")
    pd.DataFrame(query, columns=list("abcd")).to_parquet("q.parquet")
    command = "solve results/matrices/upwind --inputs x.npy --outputs y.csv --query q.parquet --out"
    answer = iclops.load("results/matrices/upwind").solve(*map(torch.tensor, (x, y, query)))
    np.testing.assert_allclose(answer @ torch.tensor(matrix).T, query, atol=0.1)
    for name, read in {
        "a.csv": pd.read_csv,
        "a.npy": np.load,
        "a.parquet": pd.read_parquet,
    }.items():
        main([*command.split(), name])
        np.testing.assert_allclose(read(name), answer, rtol=1e-12)
    assert "warning" not in capsys.readouterr().err
    with pytest.raises(SystemExit, match="would overwrite the input"):
        main([*command.split(), "./y.csv"])
    np.save("x.npy", x * [1, 1, 1, 2])
    main([*command.split(), "a.csv"])
    assert "covariance is far from the training one" in capsys.readouterr().err
    np.save("x.npy", x[:, :3])
    with pytest.raises(SystemExit, match=r"x\.npy, row 1: 3 columns, expected 4"):
        main([*command.split(), "a.csv"])


def test_transport_decodes_images_and_clouds():
    bars = np.load("config/examples/inputs/bars.npz")["x"][:16]
    Path("prompt").mkdir()
    for index, image in enumerate(bars):
        Image.fromarray(image).save(f"prompt/{index:02}.png")
    main(
        ["transport", "results/samples/images", "--target", "prompt", "-n", "50", "--out", "t.npy"]
    )
    images = np.load("t.npy")
    assert images.shape == (50, 12, 12)
    assert images.mean(axis=2).var(axis=1).mean() > 10 * images.mean(axis=1).var(axis=1).mean()
    np.testing.assert_array_equal(
        iclops.load("results/samples/images").transport(bars, n=50), images
    )
    tall = np.load("config/examples/inputs/ellipsoids.npz")["x"][:16]
    extent = iclops.load("results/samples/clouds").transport(tall, n=50).std(axis=1).mean(axis=0)
    assert extent[2] > 2 * extent[0]


def test_transport_of_given_queries(rng):
    target, query = rng.normal([10, -4], 0.5, (64, 2)), rng.uniform(-1.7, 1.7, (500, 2))
    np.savetxt("target.txt", target)
    np.savetxt("query.txt", query)
    with warnings.catch_warnings(action="error"):
        main(
            [
                "transport",
                "results/samples/table",
                "--target",
                "target.txt",
                "--query",
                "query.txt",
                "--out",
                "t.csv",
            ]
        )
    moved = pd.read_csv("t.csv").to_numpy()
    np.testing.assert_allclose(moved.mean(axis=0), target.mean(axis=0), atol=0.1)
    assert np.corrcoef(moved[:, 0], query[:, 0])[0, 1] > 0.9
    with pytest.raises(SystemExit, match="a model for `iclops transport`"):
        main(
            [
                "solve",
                "results/samples/table",
                "--inputs",
                "t.csv",
                "--outputs",
                "t.csv",
                "--query",
                "t.csv",
                "--out",
                "u.csv",
            ]
        )


def test_diversity(capsys):
    main(["diversity", "config/examples/inputs/upwind.mtx"])
    assert "The tasks are diverse" in capsys.readouterr().out
    assert (
        iclops.diversity(torch.arange(1.0, 5)[:, None, None] * torch.eye(3)).centraliser_dimension
        == 9
    )
