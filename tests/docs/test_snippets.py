"""Every fenced block of the docs is run, page by page. `test_<page>` follows the page of that name.

Before it does, it makes the files and variables that the page presumes. Stored models from
tests/fixtures stand in for those of the shipped studies. Only those of docs/studies.md run at
their full size, and have their figures rendered; `manual.shrunk` says how the others are cut down.
"""

import json
import re
import shutil
from pathlib import Path

import anndata
import flowio
import meshio
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from PIL import Image

import iclops
from iclops.core import catalogue
from iclops.systems import baselines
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
    with blank_figures("none" if page.name == "studies.md" else "*"):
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
    for picture in ("forecast.png", "aligned.png", "results/bracket/heat/solution.png"):
        assert Path(picture).exists()
    assert "Calibration &" in Path("results/bracket/heat/tables.tex").read_text()


def test_install(reader):
    shutil.rmtree("config/examples")
    reader.follow()
    assert Path("config/examples/inputs/cells.csv").exists()
    with pytest.raises(SystemExit, match="config/examples exists already"):
        reader.shell("iclops init --examples")


def test_studies(reader):
    def claim(text):
        trained = reader.project.manifests()
        config = Path("layers.yaml")
        config.write_text(config.read_text().replace(", scored_on: validation", "") + text)
        reader.shell("iclops run layers.yaml")
        new = reader.project.manifests().keys() - trained.keys()
        assert "train" not in {path.parts[-3] for path in new}

    def compare(text):
        reader.run(write("sizes.yaml", shrunk(yaml.safe_load(text))))

    reader.shrinks = False
    reader.follow({"name: depth": saved_as("layers.yaml"), "overlays:": compare, "claims": claim})
    assert pd.read_parquet("results/layers/claims.parquet").verdict.tolist() == ["holds"]
    assert "correlated (rho = 0.8)" in set(reader.names["frame"]["shift"])
    assert pd.read_parquet("results/sizes/claims.parquet").measured.notna().tolist() == [True]
    assert "Ours" in Path("results/sizes/small/tables.tex").read_text()


def test_cluster(reader):
    profile = Path("profiles/slurm/config.yaml")
    reader.project.write(tiny_systems(), tiny_transport(), device="cuda")
    wanted = {
        "train": "slurm_partition=my-partition slurm_account=my-account runtime=240",
        "train_gpu": "slurm_partition=my-gpu-partition runtime=600 gpu_model=a100",
    }
    reader.follow({"set-resources": lambda text: profile.write_text(profile.read_text() + text)})
    jobs = reader.snakemake("--profile", "profiles/slurm", "--configfile", "study.yaml")
    for rule, resources in wanted.items():
        asked = re.search(rf"rule {rule}:.*?resources: (.*?)\n", jobs, re.S)[1]
        assert set(resources.split()) <= set(asked.split(", "))


def test_conjectures(reader):
    def as_shipped(text):
        assert text.partition("\n")[2] in (ROOT / "config/theory.yaml").read_text()
        text = re.sub(r"(train_tasks|tasks): (\d+|\[.*?\])", r"\1: 40", text)
        Path("threshold.yaml").write_text(text)

    reader.follow({"name: threshold": as_shipped})
    np.testing.assert_allclose(reader.names["early"][:, :, -1].sum(-1), np.ones((3, 4)), rtol=1e-5)
    assert pd.read_parquet("results/threshold/claims.parquet").measured.notna().all()


def test_linear_systems(reader, rng, capsys):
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
    assert "The tasks are diverse" in capsys.readouterr().out


def test_forecasting(reader):
    reader.follow()
    assert reader.names["prompted"].equation == "u_t = −6 u u_x − 1 u_xxx"
    assert reader.names["bound"].max() < 0.01
    written = xr.load_dataset("forecast.nc")
    np.testing.assert_allclose(written.u, reader.names["future"], atol=1e-5)
    assert {"estimated_error", "error_bound"} <= set(written)


@pytest.mark.filterwarnings("ignore::UserWarning")  # the models are hardly trained
def test_operators(reader):
    def mix(text):
        assert plan_of(write("mix.yaml", {"experiments": [tiny_operators(**yaml.safe_load(text))]}))

    reader.follow({"name: bay": saved_as("bay.yaml"), "family: mix": mix})
    assert reader.names["future"].shape == (8, 5, 16, 16)
    assert reader.names["predicted"].shape[1:] == (5, 16, 16)
    assert reader.names["frames"].grad.any()
    assert Path("next.nc").exists()


def test_pdes(reader, capsys):
    example = Path("config/examples/bracket.yaml")

    def as_shipped(text):
        assert text in example.read_text()

    def with_time_steps(text):
        """Each frame is the source of the step that gives the next."""
        study = yaml.safe_load(example.read_text())
        study["experiments"][0]["tasks"]["time_step"] = 0.01
        reader.run(write(example, study))
        shape = np.sin(reader.names["nodes"][:, 0])
        np.save("frames.npy", np.outer([1, 0.98, 0.96], shape))
        reader.shell(text)

    reader.follow({"name: heat": as_shipped, "iclops rollout": with_time_steps})
    answer, truth = reader.names["answer"], reader.names["truth"][5]
    error = np.linalg.norm(answer - truth) / np.linalg.norm(truth)
    assert error < reader.names["bound"][0] < 0.5
    assert {"diffusion", "diffusion_std", "flux"} <= meshio.read("answer.vtu").cell_data.keys()
    assert "Next sensor: node" in capsys.readouterr().out
    assert len(meshio.read("forecast.vtu").point_data) == 50


def test_own_code(reader):
    def run(text):
        run_here(plan_of(write("study.yaml", shrunk(yaml.safe_load(text)))))

    reader.follow({"class Banded": saved_as("mine.py"), "name: banded": run})
    rows = iclops.results("results/study").query("metric == 'largest'")
    assert set(rows.tasks_strength) == {0.2, 0.8}
    worst = rows.groupby("method").value.max()
    assert worst["least_squares"] < 1e-10 < worst["moments"]


def test_extending(reader, monkeypatch, request):
    def beside_the_built_in_ones(text):
        (folder := Path("baselines").resolve()).mkdir()
        (folder / "transposed.py").write_text(text)
        monkeypatch.setattr(baselines, "__path__", [*baselines.__path__, str(folder)])
        catalogue.baselines.cache_clear()
        request.addfinalizer(catalogue.baselines.cache_clear)

    reader.follow({"(Baseline)": beside_the_built_in_ones})
    test = {"tasks": 200, "prompt_length": [100, 1000], "baselines": ["transposed"]}
    reader.project.write(tiny_systems(tasks={"family": "rotated"}, test=test))
    run_here(plan_of("study.yaml"))
    rows = pd.read_csv("results/study/small/summary.csv")
    errors = rows.query("metric == 'relative_mse' and method == 'transposed'")["mean"]
    # On white covariates it is the oracle, whose squared error is (d + 1) / m.
    assert list(errors) == pytest.approx([0.11, 0.011], rel=0.1)


def test_pipeline(reader):
    def as_a_snakefile(text):
        """The dots stand for the rest of the reader's rule."""
        Path("Mine").write_text(text.replace("    ...\n", ""))
        shutil.copy("config/examples/module/spectra.yaml", ".")
        assert "rule iclops_train:" in reader.snakemake("errors", "--snakefile", "Mine")

    reader.follow({"module iclops:": as_a_snakefile})


@pytest.mark.filterwarnings("ignore::UserWarning")  # the stand-in is hardly trained
def test_transport(reader):
    stand_in("results/default/digits", "format-1/images")
    reader.names["sevens"] = np.load("config/examples/inputs/bars.npz")["x"][:16]
    np.save("sevens", reader.names["sevens"])
    reader.follow()
    np.testing.assert_allclose(np.load("new-sevens.npy"), reader.names["samples"], atol=1e-6)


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
