"""Every fenced block of the docs is run, page by page. `test_<page>` follows the page of that name.

Before it does, it makes the files and variables that the page presumes. Stored models from
tests/fixtures stand in for those of the shipped studies. Only the tutorial's studies run at their
full size; `manual.shrunk` says how the others are cut down. Figures are built on every page, but
rendered only for the page about them.
"""

import json
import re
import runpy
import shutil
from pathlib import Path

import anndata
import flowio
import meshio
import numpy as np
import pandas as pd
import pytest
import skfem
import yaml
from PIL import Image

import iclops
from iclops.core import catalogue
from iclops.systems import baselines, metrics
from iclops.systems.prior import fitting
from manual import (
    PAGES,
    Reader,
    blocks,
    check_iclops,
    check_make,
    check_snakemake,
    inline_commands,
    shipped,
    shrunk,
    write,
)
from support import (
    ROOT,
    blank_figures,
    drifting,
    plan_of,
    run_here,
    tiny_operators,
    tiny_systems,
    tiny_transport,
)

FIXTURES = ROOT / "tests/fixtures"


def name_of_test(page):
    return f"test_{page.stem.lower().replace('-', '_')}"


@pytest.fixture
def reader(request, project, monkeypatch):
    (page,) = (page for page in PAGES if name_of_test(page) == request.node.name)
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr(fitting, "_CALIBRATION_FLOPS", 0)  # which calibrates on the fewest prompts
    reader = Reader(page, project)
    with blank_figures("none" if page.name == "figures.md" else "*"):
        yield reader
    assert reader.has_begun, f"{page.name} was not followed"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_block_is_left_out(page):
    """`Reader.follow` fails on a block that it cannot run, so it is enough that it is called."""
    assert 2 * len(blocks(page)) == page.read_text().count("```")
    for language, text in blocks(page):
        if language:
            assert name_of_test(page) in globals(), f"no test follows {page.name}"
        else:
            assert not re.search(r"^(iclops|make|snakemake|import) ", text, re.M), "name a language"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_inline_commands_are_accepted(page):
    for program, *words in inline_commands(page):
        if program == "make":
            check_make(words)
        elif program == "snakemake":
            check_snakemake(words)
        elif len(words) == 1 or "--help" in words:  # a command's bare name lacks its arguments
            with pytest.raises(SystemExit, match=r"^0$"):
                check_iclops([*words, "--help"])
        else:
            check_iclops(words)


def saved_as(name):
    return Path(name).write_text


def stand_in(folder, fixture):
    """Publish a stored model in place of that of a shipped experiment of the same kind."""
    _, study, name = folder.split("/")
    shutil.copytree(FIXTURES / fixture / "models", f"{folder}/models")
    model = {"file": "models/seed=0.safetensors", "swept": {}, "seed": 0}
    Path(folder, "experiment.json").write_text(json.dumps({"models": [model]}))
    (experiment,) = (each for each, _ in shipped(study).experiments if each.name == name)
    assert experiment.outline.kind == iclops.load(folder).description["kind"]


def save_tables(**tables):
    for name, rows in tables.items():
        np.savetxt(f"{name}.csv", rows, delimiter=",")


def table(name):
    return pd.read_csv(name).to_numpy()


def test_readme(reader):
    reader.follow()
    assert Path("results/study/report.html").exists()


def test_tutorial(reader):
    def sweep(text):
        Path("layers.yaml").write_text(text)
        run_here(plan_of("layers.yaml"), "reduce", "discretise", "train")

    def claim(text):
        trained = reader.project.manifests()
        config = Path("layers.yaml")
        config.write_text(re.sub(" *scored_on.*\n", "", config.read_text()) + text)
        reader.shell("iclops run layers.yaml")
        new = reader.project.manifests().keys() - trained.keys()
        assert "train" not in {path.parts[-3] for path in new}

    reader.shrinks = False
    reader.follow({"name: diffusion": saved_as("ring.yaml"), "name: depth": sweep, "claims": claim})
    assert reader.names["error"] < 1e-6
    np.testing.assert_allclose(table("prediction.csv"), reader.names["predicted"])
    assert Path("results/layers/depth/by-model-layers.pdf").exists()
    assert pd.read_parquet("results/layers/claims.parquet").verdict.tolist() == ["holds"]


def test_cluster(reader):
    profile = Path("profiles/slurm/config.yaml")
    as_shipped = profile.read_text()
    reader.project.write(tiny_systems(), tiny_transport(), device="cuda")

    def in_the_profile(**wanted):
        def check(text):
            profile.write_text(as_shipped + text)
            jobs = reader.snakemake("--profile", "profiles/slurm", "--configfile", "study.yaml")
            for rule, resources in wanted.items():
                asked = re.search(rf"rule {rule}:.*?resources: (.*?)\n", jobs, re.S)[1]
                assert set(resources.split()) <= set(asked.split(", "))

        return check

    reader.follow(
        {
            "default-resources": in_the_profile(
                train="slurm_partition=my-partition slurm_account=my-account",
                train_gpu="slurm_partition=my-gpu-partition",
            ),
            "# minutes": in_the_profile(train="runtime=240"),
            "gpu_model": in_the_profile(train_gpu="runtime=600 gpu_model=a100"),
        }
    )


def test_comparing(reader):
    """The blocks of YAML form one study, with the experiments that the overlay names."""
    study = {}

    def add_shifts(text):
        study["experiments"] += [tiny_systems("paper"), tiny_systems("deep", model={"layers": 2})]
        study["experiments"][-1]["test"] |= yaml.safe_load(text)

    def run_with_overlay(text):
        reader.run(write("default.yaml", study | yaml.safe_load(text)))

    reader.follow(
        {
            "name: depth": lambda text: study.update(yaml.safe_load(text)),
            "tasks.dim": lambda text: study["experiments"].append(
                tiny_systems(**yaml.safe_load(text))
            ),
            "shifts:": add_shifts,
            "overlays:": run_with_overlay,
        }
    )
    assert "correlated (rho = 0.05)" in set(reader.names["frame"]["shift"])
    assert len(reader.names["errors"])
    claims = pd.read_parquet("results/default/claims.parquet")
    assert claims.experiment.tolist() == ["depth", "overlay-solvers"]
    assert claims.measured.notna().all()


def test_conjectures(reader):
    def as_shipped(text):
        assert text.partition("\n")[2] in (ROOT / "config/theory.yaml").read_text()
        Path("threshold.yaml").write_text(re.sub(r"train_tasks: \d+", "train_tasks: 40", text))

    reader.follow({"name: threshold": as_shipped})
    np.testing.assert_allclose(reader.names["early"][:, :, -1].sum(-1), np.ones((3, 4)), rtol=1e-5)
    assert pd.read_parquet("results/threshold/claims.parquet").measured.notna().all()


def test_config(reader):
    reader.follow({"experiments:": lambda text: reader.run(write("a.yaml", yaml.safe_load(text)))})
    assert pd.read_parquet("results/a/claims.parquet").measured.notna().tolist() == [True]


def test_few_examples(reader, rng):
    def train_and_make_a_prompt(text):
        Path("mine.yaml").write_text(text)
        reader.shell("iclops run mine.yaml")
        tasks = plan_of("mine.yaml").experiments[0].experiment.points[0].settings.tasks
        inputs, query, candidates = rng.standard_normal((3, 4, 32)) / np.arange(1, 33)
        outputs = np.linalg.solve(tasks.sample(rng, 1)[0], inputs.T).T
        save_tables(X=inputs, Y=outputs, Q=query, C=candidates)
        reader.names.update(inputs=inputs, outputs=outputs, query=query, candidates=candidates)

    reader.follow({"name: few": train_and_make_a_prompt})
    np.testing.assert_allclose(table("answer.csv"), reader.names["answer"], atol=1e-9)
    np.testing.assert_allclose(table("errors.csv")[:, -1], reader.names["bound"], rtol=1e-4)
    assert reader.names["row"] in range(4)


def test_figures(reader):
    def at_the_top(text):
        """A label must name something, so the experiment sweeps `train.rate`."""
        swept = tiny_systems(train={"optimiser": "adam", "rate": [0.01, 0.02]})
        reader.run(write("a.yaml", {"experiments": [swept]} | yaml.safe_load(text)))

    reader.follow({"figures:": at_the_top})
    assert "Ours" in Path("results/a/small/tables.tex").read_text()


@pytest.mark.filterwarnings("ignore::UserWarning")  # the model is hardly trained
def test_forecasting(reader):
    reader.follow({"name: waves": saved_as("waves.yaml")})
    assert reader.names["prompted"].equation == "u_t = −6 u u_x − 1 u_xxx"
    assert reader.names["bound"].max() < 0.01
    assert reader.names["forecast"].shape == (10, 64)
    np.testing.assert_allclose(np.load("forecast.npy"), reader.names["forecast"], atol=1e-6)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_fields(reader):
    def mix(text):
        assert plan_of(write("mix.yaml", {"experiments": [tiny_operators(**yaml.safe_load(text))]}))

    reader.follow({"name: bay": saved_as("bay.yaml"), "family: mix": mix})
    assert reader.names["future"].shape == (8, 5, 16, 16)
    assert reader.names["predicted"].shape[1:] == (5, 16, 16)
    assert reader.names["frames"].grad.any()
    assert Path("next.nc").exists()


def test_pdes(reader, capsys):
    def train_on_time_steps(text):
        """One model serves both commands, so it gets the `time_step` that `rollout` needs."""
        study = yaml.safe_load(text)
        assert plan_of(write("study.yaml", study)).steps
        study["experiments"][0]["tasks"]["time_step"] = 0.01
        reader.run(write("study.yaml", study))
        # Each frame is the source of the step that gives the next.
        mesh = meshio.read("results/study/heat/mesh.vtu")
        start = np.sin(mesh.points[:, 0] - mesh.points[:, 0].min())
        frames = np.outer([1, 0.98, 0.96], start)
        np.save("frames.npy", frames)
        save_tables(new=frames[-1:])
        for name, rows in (("sources", frames[:-1]), ("solutions", frames[1:])):
            data = {f"f{index}": row for index, row in enumerate(rows)}
            meshio.write_points_cells(f"{name}.vtu", mesh.points, mesh.cells, point_data=data)

    def advect(text):
        tasks = {"family": "elliptic", "space": {"basis": "p1", "mesh": "square", "refine": 2}}
        reader.project.write(tiny_systems(tasks=tasks | yaml.safe_load(text)), study="flow")
        run_here(plan_of("flow.yaml"), "discretise", "train", "evaluate")

    def assemble(text):
        """The block leaves out the imports of the example that it quotes."""
        names = runpy.run_path("config/examples/elasticity.py")
        basis = skfem.Basis(skfem.MeshTet(), skfem.ElementVector(skfem.ElementTetP1()))
        expected = names.pop("elasticity").assemble(basis, shear=2, lame=3)
        exec(text, names)
        assert abs(names["elasticity"].assemble(basis, shear=2, lame=3) - expected).max() == 0

    shutil.copy("config/examples/inputs/ring.msh", "part.msh")
    reader.follow({"name: heat": train_on_time_steps, "velocity:": advect, "@Bilinear": assemble})
    assert "triangles" in capsys.readouterr().out
    assert len(meshio.read("forecast.vtu").point_data) == 50
    assert list(meshio.read("answer.vtu").point_data) == ["u"]


def test_calibration(reader, capsys):
    def train(text):
        Path("part.yaml").write_text(text)
        reader.run("part.yaml")

    reader.follow({"name: bracket": train})
    assert reader.names["error"] < reader.names["bound"][0] < 0.5
    assert {"diffusion", "diffusion_std", "flux"} <= meshio.read("answer.vtu").cell_data.keys()
    assert "Next sensor: node" in capsys.readouterr().out


def test_extending(reader, monkeypatch, request):
    """The reader's files go in folders that stand beside the package's own."""

    def as_a_file_of(package, name):
        def write(text):
            (folder := Path(package.__name__)).mkdir()
            (folder / f"{name}.py").write_text(text)
            monkeypatch.setattr(package, "__path__", [*package.__path__, str(folder.resolve())])
            for found in (catalogue.baselines, catalogue.metrics):
                found.cache_clear()
                request.addfinalizer(found.cache_clear)

        return write

    study = {}
    reader.follow(
        {
            "(Baseline)": as_a_file_of(baselines, "transposed"),
            "experiments:": lambda text: study.update(yaml.safe_load(text)),
            "Metric(": as_a_file_of(metrics, "largest_error"),
        }
    )
    study["experiments"][0]["test"] |= {"metrics": "largest_error", "tasks": 200}
    run_here(plan_of(write("study.yaml", study)))
    rows = pd.read_csv("results/study/moments/summary.csv").set_index(["metric", "method"])["mean"]
    # On white covariates it is the oracle, whose squared error is (d + 1) / m.
    assert list(rows["relative_mse", "transposed"]) == pytest.approx([0.11, 0.011], rel=0.1)
    assert (rows["largest_error", "least_squares"] < 1e-10).all()


def test_pipeline(reader):
    def as_a_snakefile(text):
        """The dots stand for the rest of the reader's rule."""
        Path("Mine").write_text(text.replace("    ...\n", ""))
        shutil.copy("config/examples/module/spectra.yaml", ".")
        assert "rule iclops_train:" in reader.snakemake("errors", "--snakefile", "Mine")

    reader.follow({"module iclops:": as_a_snakefile})


@pytest.mark.filterwarnings("ignore::UserWarning")  # the stand-ins are hardly trained
def test_trained_models(reader, rng, capsys):
    stand_in("results/default/matrices-shifts", "format-1/one-layer")
    stand_in("results/default/digits", "format-1/images")
    stand_in("results/operators/conservation", "format-2/frames")
    inputs, query = rng.standard_normal((2, 500, 3))
    save_tables(X=inputs, Y=inputs / 2, Q=query)
    sevens, frames = np.load("config/examples/inputs/bars.npz")["x"][:16], drifting(1, 16)[0]
    functions = {"inputs": frames[:5], "outputs": frames[1:6], "query": frames[6:]}
    arrays = dict(zip("XYQ", functions.values(), strict=True)) | {"F": frames, "sevens": sevens}
    for name, array in arrays.items():
        np.save(name, array)
    names = reader.names
    names.update(inputs=inputs, outputs=inputs / 2, query=query, sevens=sevens, frames=frames)

    def with_functions(text):
        np.testing.assert_allclose(table("answer.csv"), names["answer"])
        names.update(functions)
        exec(text, names)

    reader.follow({"model.rollout": with_functions})
    for file, name in {"new-sevens": "samples", "answer": "answer", "forecast": "forecast"}.items():
        np.testing.assert_allclose(np.load(f"{file}.npy"), names[name], atol=1e-6)
    assert "The tasks are diverse" in capsys.readouterr().out


def test_training(reader):
    def train_both(text):
        keys = yaml.safe_load(text)["train"] | {"steps": 3}
        tasks = {"family": "dataset", "path": "config/examples/inputs/bars.npz", "latent_dim": 2}
        reader.project.write(tiny_transport(tasks=tasks | {"autoencoder": keys}, train=keys))
        run_here(plan_of("study.yaml"), "load", "pretrain", "encode", "train")

    reader.follow({"train:": train_both})
    (model,) = Path("results/store/train").glob("*/model.safetensors")
    assert iclops.load(model).description["train"]["optimiser"] == "muon"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_two_sided(reader, rng):
    a, b, new_points = rng.standard_normal((3, 40, 2))
    save_tables(a=a, b=b)
    for name in "ab":
        Image.fromarray(rng.integers(256, size=(6, 8, 3), dtype=np.uint8)).save(f"{name}.png")
    reader.names.update(iclops=iclops, a=a, b=b, new_points=new_points)
    reader.follow()
    np.testing.assert_allclose(table("moved.csv"), reader.names["moved"], atol=1e-6)
    assert reader.names["more"].shape == new_points.shape
    assert Image.open("c.png").size == (8, 6)


def test_align(reader, capsys):
    cells = pd.read_csv(shutil.copy("config/examples/inputs/cells.csv", "cells.csv"))
    values = cells.filter(like="CD")
    a, b = (values[cells.lab == lab].to_numpy() for lab in ("south", "north"))
    save_tables(a=a, b=b)
    donors = pd.DataFrame({"donor": np.where(cells.lab == "north", "d1", "d2")}).rename(str)
    anndata.AnnData(obs=donors, obsm={"X_pca": values.to_numpy()}).write_h5ad("cells.h5ad")
    for name, events in (("run1.fcs", b), ("run2.fcs", a)):
        with Path(name).open("wb") as file:
            flowio.create_fcs(file, events.ravel().tolist(), list(values))
    reader.names.update(iclops=iclops, a=a, b=b, cells=cells)

    def score_on_groups(text):
        """Prompts of 1,024 points would take a minute to tune the baselines on."""
        study = yaml.safe_load(text)
        assert plan_of(write("mine.yaml", study)).steps
        (experiment,) = (study := shrunk(study))["experiments"]
        experiment["train"]["prompt_length"] = experiment["test"]["prompt_length"] = 64
        run_here(plan_of(write("mine.yaml", study)))

    shown = []
    reader.follow({"name: batches": score_on_groups, "Aligned south": shown.append})
    assert shown[0] in capsys.readouterr().out
    aligned = reader.names["aligned"][list(values)].to_numpy()
    assert np.mean(reader.names["matched"] == (cells.type != "monocyte")) > 0.99
    np.testing.assert_allclose(table("a-aligned.csv")[:, :4], aligned[400:], atol=1e-6)
    np.testing.assert_allclose(anndata.read_h5ad("aligned.h5ad").obsm["X_pca"], aligned)
    events = flowio.FlowData("run2-aligned.fcs").as_array()
    np.testing.assert_allclose(events[:, :4], aligned[400:], atol=0.1)
    scored = iclops.results("results/mine").query("shift == 'mine' and metric == 'class_gap'")
    assert {"align", "harmony", "unbalanced"} < set(scored.method)
