import pytest
import skfem
from pydantic import ValidationError

from iclops.config.study import load_study
from iclops.core.errors import IclopsError
from iclops.core.settings import refuse
from iclops.pipeline.plan.study import plan
from iclops.systems import families
from iclops.systems.family import Systems
from support import ROOT, tiny_systems

SYSTEMS = "experiments:\n  - name: a\n    kind: systems\n    tasks: {family: rotated}\n"
PDE = SYSTEMS.replace("rotated", "elliptic")
TRANSPORT = SYSTEMS.replace("systems", "transport").replace("rotated", "gaussian")
TABLE = f"dataset, path: {ROOT}/config/examples/inputs/curves.csv"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("experiment: []", "line 1: experiment: unknown key; did you mean 'experiments'"),
        ("experiments: []", "the list is empty"),
        (SYSTEMS + "    more_seeds: {where: {a: 1}, seeds: 3}", "column 'a'; there is none"),
        ("- a\n- b", "expected keys and values"),
        ("experiments:\n\t- name: a", "line 2: not valid YAML.*not tabs"),
        ("experiments: &a [*a]", "alias"),
        ("extends: mine.yaml", "extend each other"),
        ("device: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (SYSTEMS + "    kind: systems", "line 5: 'kind' is repeated"),
        (
            SYSTEMS + SYSTEMS[13:].replace(": a", ": A"),
            r"line 5: experiments\[A\].name: .*repeated",
        ),
        (SYSTEMS.replace(": a", ": ../a"), "not a safe folder name"),
        (SYSTEMS.replace(": a", ": report.html"), "not a safe folder name"),
        (SYSTEMS.replace("systems", "system"), "kind: .*did you mean 'systems'"),
        (SYSTEMS.replace("rotated", "rotatd"), "tasks.family: .*did you mean 'rotated'"),
        (SYSTEMS.replace("rotated", "mine.py:Family"), "no such file: mine.py"),
        (SYSTEMS.replace("}", ", low: [1, 3]}"), r"tasks.low: low \(3\) is greater than high"),
        (SYSTEMS.replace("}", ", low: -1}"), "singular"),
        (SYSTEMS.replace("}", ", low: .nan}"), "tasks.low: should be a valid number"),
        (SYSTEMS.replace("}", ", dim: 2.5}"), "tasks.dim: should be a valid integer"),
        (SYSTEMS.replace("}", ", dim: true}"), "tasks.dim: expected a number"),
        (SYSTEMS.replace("}", ", dim: []}"), "at least one value"),
        (SYSTEMS.replace("}", ", dim: 1e5}"), "tasks.dim: .*1024"),
        (SYSTEMS.replace("}", ", dim: 1000}"), r"test: .*GB, over the limit"),
        (SYSTEMS + f"    train: {{tasks: {list(range(1, 300))}}}", "over 200 points"),
        (SYSTEMS + "    covariates: {rho: 1}", "covariates.rho: the covariance is singular"),
        (SYSTEMS + "    covariates: {family: smooth}", "needs the tasks of a PDE"),
        (SYSTEMS + "    seeds: [1, 1]", "seeds: 1 is listed twice"),
        (SYSTEMS + "    train: {rate: 0.1}", "line 5: .*train.rate: has no effect with L-BFGS"),
        (
            SYSTEMS + "    model: [{train: {start_scale: 2}}]",
            r"model\[0\].train.start_scale: has no",
        ),
        (TRANSPORT + "    train: {epochs: 2, steps: 9}", "train.steps: has no effect beside"),
        (TRANSPORT.replace("}", ", keep_source: true}"), "keep_source: has no effect"),
        (
            TRANSPORT + "    model: {architecture: two_sided}\n    train: {penalty: 9}",
            "train.penalty: has no effect with the loss map_error",
        ),
        (SYSTEMS + "    model: {layers: 0}", "model.layers"),
        (
            SYSTEMS + "    model: {layers: 2}\n    train: {start: identity}",
            "train.start: does not apply",
        ),
        (SYSTEMS + "    test: {shifts: {s: {tasks: {hihg: 3}}}}", "shifts.s.tasks.hihg: .*'high'"),
        (SYSTEMS + "    test: {shifts: {s: {tasks: {dim: 3}}}}", "3 unknowns"),
        (
            SYSTEMS + "    test: {shifts: {s: {covariates: {rho: -0.5}}}}",
            "s.covariates.rho: .*singular",
        ),
        (SYSTEMS + "    test: {shifts: {none: {tasks: {high: 3}}}}", "name is taken"),
        (SYSTEMS + "    claims: [{claim: c, metric: mmd2, near: 1}]", "two seeds"),
        (SYSTEMS + "    claims: [{claim: c, metric: mmd, near: 1}]", "did you mean 'mmd2'"),
        (
            SYSTEMS.replace("}", ", dim: [2, 4]}")
            + "    claims: [{claim: c, metric: relative_mse, near: 1, over: {tasks_dim: 8}}]",
            r"claims\[0\].over.tasks_dim: no model has 8; the sweep has 2, 4",
        ),
        (PDE + "    test: {shifts: {s: {covariates: {rho: 0.1}}}}", "white noise has no rho"),
        (SYSTEMS + "overlays: [{name: o, experiments: a, metric: mmd}]", "metric: .*'mmd2'"),
        (SYSTEMS + "overlays: [{name: o, experiments: [b]}]", "no experiment 'b'"),
        (
            PDE.replace("}", ", diffusion: {field: constant, value: 0}}"),
            "diffusion: must be positive",
        ),
        (PDE.replace("}", ", space: {basis: p1, mesh: sqare}}"), "did you mean 'square'"),
        (PDE.replace("}", ", space: {basis: p1, mesh: square, refine: 6}}"), "use basis: eigen"),
        (TRANSPORT.replace("}", ", variance: 0}"), "variance: .*singular"),
        (TRANSPORT.replace("}", ", mean: {low: 6, high: 4}}"), r"mean.low: low \(6\)"),
        (TRANSPORT + "    model: {width: 30}", "must divide the width"),
        (
            TRANSPORT.replace("gaussian", "dataset, dataset: mnist-sample, held_out: [11]"),
            "no class '11'",
        ),
        (TRANSPORT.replace("gaussian", TABLE + ", held_out: [wav]"), "held_out: .*'wave'"),
        (TRANSPORT.replace("gaussian", TABLE + ", latent_dim: 2"), "latent_dim: a table"),
    ],
)
def test_a_bad_config_names_its_file_and_key(planned, text, message):
    with pytest.raises(IclopsError, match=rf"(?s)^mine\.yaml.*{message}") as caught:
        planned(text=text)
    assert len(str(caught.value).splitlines()) <= 5


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_spellings_do_not_matter(planned, encoding):
    clean = (
        SYSTEMS + "    train: {tasks: 20000, prompt_length: 20000, optimiser: adam, rate: 0.001}\n"
    )
    typed = "# Café\n" + SYSTEMS.replace("rotated", "Rotated, high: 2.0").replace(
        "systems", "Systems"
    )
    typed += (
        "    model:\n    train: {tasks: 2e4, prompt_length: 20_000, optimiser: Adam, rate: 1e-3}\n"
    )
    assert list(planned(text=typed.replace("\n", "\r\n"), encoding=encoding).steps) == list(
        planned(text=clean).steps
    )


def test_a_setting_that_one_point_ignores_does_not_retrain_that_point(planned):
    study = planned(tiny_systems(train={"optimiser": ["lbfgs", "adam"], "rate": [0.1, 0.2]}))
    trainings = [model.training.key for model in study.experiments[0].models]
    assert (len(trainings), len(set(trainings))) == (4, 3)


def test_lists_sweep_and_mixes_do_not(planned):
    swept = tiny_systems(
        tasks={"family": ["rotated", "scalar"]},
        model={"layers": [1, 3]},
        train={"prompt_length": {"mix": [16, 32]}},
    )
    points = planned(swept).experiments[0].experiment.points
    assert [tuple(point.swept.values()) for point in points] == [
        (f, n) for f in ("rotated", "scalar") for n in (1, 3)
    ]
    assert list(points[0].swept) == ["tasks_family", "model_layers"]
    assert [point.settings.model.architecture for point in points[:2]] == ["one_layer", "deep"]
    assert {point.settings.train.prompt_length.mix for point in points} == {(16, 32)}


def test_a_shift_overrides_only_what_it_names(planned):
    tasks = {"family": "elliptic", "potential": {"field": "lognormal", "amplitude": 3}}
    shifts = {
        "rough": {"tasks": {"potential": {"beta": 1}}},
        "flat": {"tasks": {"potential": {"field": "constant"}}},
        "finer": {"tasks": {"space": {"basis": "fd"}}},
    }
    problems = (
        planned(tiny_systems(tasks=tasks, test={"shifts": shifts}))
        .experiments[0]
        .experiment.points[0]
        .problems
    )
    assert (
        problems["rough"].tasks.potential.amplitude,
        problems["rough"].tasks.potential.beta,
    ) == (3, 1)
    assert problems["flat"].tasks.potential.value == 1
    assert problems["finer"].tasks.potential == problems["none"].tasks.potential


def test_a_config_without_experiments_runs_the_default_ones(planned):
    ours, default = planned(text="device: cpu"), plan(load_study())
    assert (ours.study.name, default.study.name) == ("mine", "default")
    assert list(ours.steps) == list(default.steps)


@pytest.mark.parametrize("stem", ["store", "a{b}"])
def test_a_study_needs_a_name_that_can_be_its_folder(tmp_path, stem):
    (path := tmp_path / f"{stem}.yaml").write_text(SYSTEMS)
    with pytest.raises(IclopsError, match="rename the file, or set `name`"):
        load_study([path])
    path.write_text("name: other\n" + SYSTEMS)
    assert load_study([path]).name == "other"


def test_extends_does_not_pass_a_name_on(tmp_path):
    (tmp_path / "parent.yaml").write_text("name: theirs\n" + SYSTEMS)
    (tmp_path / "child.yaml").write_text("extends: parent.yaml")
    assert load_study([tmp_path / "child.yaml"]).name == "child"


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/*.yaml")), ids=lambda path: path.stem)
def test_the_shipped_configs_plan(path, tmp_path, monkeypatch):
    if path.stem == "cytometry":  # its data is not shipped, and planning only looks for the file
        monkeypatch.chdir(tmp_path)
        (tmp_path / "data/cytometry").mkdir(parents=True)
        (tmp_path / "data/cytometry/hipc_tcell_8000.npz").touch()
    if path.stem == "wheelset":  # nor is its mesh, for which a cube stands in
        monkeypatch.chdir(tmp_path)
        (tmp_path / "data").mkdir()
        skfem.MeshTet().refined(2).save("data/wheelset.vtk")
    steps = plan(load_study([path])).steps.values()
    rules = {step.rule for step in steps}
    assert {"train", "evaluate", "draw"} <= rules
    if path.stem == "quick":
        assert {"generate", "load", "pretrain", "encode"} <= rules
    if path.stem == "pdes":
        assert {"reduce", "discretise"} <= rules
    if path.stem in ("default", "quick"):
        assert "download" not in rules


@pytest.mark.parametrize(
    ("classes", "count"), [("", 0), ("A", 1), ("_Base A", 1), ("A B", 2)], ids=repr
)
def test_a_new_familys_file_holds_one_public_class(tmp_path, monkeypatch, classes, count):
    name = f"added_{len(classes)}"
    lines = [f"class {each}(iclops.SystemFamily): ..." for each in classes.split()]
    (tmp_path / f"{name}.py").write_text("\n".join(["import iclops", *lines]))
    monkeypatch.setattr(families, "__path__", [*families.__path__, str(tmp_path)])
    if count == 1:
        assert Systems.named(name).__name__ == "A"
    else:
        with pytest.raises(IclopsError, match=rf"{name}\.py must define one .* has {count}"):
            Systems.named(name)


def test_a_refusal_can_name_a_file_whose_name_is_not_utf_8():
    with pytest.raises(ValidationError, match=r"caf\\udce9\.png is empty"):
        refuse(("path", "caf\udce9.png is empty"))
