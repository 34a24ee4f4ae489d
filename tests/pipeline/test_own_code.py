"""The cache follows the code that a user's classes really run."""

import importlib
import os
import sys
import warnings
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import iclops
from iclops.core.artefacts import read_array
from iclops.core.errors import IclopsError
from iclops.pipeline.cache import store
from support import ROOT, blank_figures, changed, pending, run_here, tiny_systems, tiny_transport

FAMILY = """
import numpy as np
import iclops
from neighbour_of_mine import SCALE

class Mine(iclops.SystemFamily):
    def matrix(self, rng):
        return SCALE * np.diag(rng.uniform(1, 2, self.dim))
"""

SCALED = """
import importlib, importlib.util, pathlib, runpy, sys
import numpy as np
import iclops

HERE = pathlib.Path(__file__).parent
Box = type('Box', (), {{}})
{top}

class Mine(iclops.SystemFamily):
    def matrix(self, rng):
        {inside}
        return np.eye(self.dim) / helper.SCALE
"""
BY_PATH = (
    "spec = importlib.util.spec_from_file_location('helper', HERE / 'lib' / ('helper' + '.py')); "
    "helper = importlib.util.module_from_spec(spec); spec.loader.exec_module(helper)"
)
ROUTES = {
    "at the top": ("helper.py", "import helper", ""),
    "in a function": ("helper.py", "", "import helper"),
    "a folder without __init__": ("lib/helper.py", "", "from lib import helper"),
    "sys.path": ("lib/helper.py", "sys.path.append(str(HERE / 'lib')); import helper", ""),
    "sys.path, late": ("lib/helper.py", "", "sys.path.append(str(HERE / 'lib')); import helper"),
    "import_module": ("helper.py", "", "helper = importlib.import_module('hel' + 'per')"),
    "run_module": ("helper.py", "", "helper = type('', (), runpy.run_module('helper'))"),
    "exec": ("helper.py", "", "exec((HERE / 'helper.py').read_text(), vars(helper := Box()))"),
    "a spec": ("lib/helper.py", "", BY_PATH),
    "runpy": ("lib/helper.py", "", "helper = type('', (), runpy.run_path(HERE / 'lib/helper.py'))"),
}


@pytest.fixture(autouse=True)
def bytecode_is_written(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)


@pytest.fixture(autouse=True)
def figures_are_not_rendered():
    with blank_figures("*"):
        yield


def write_family(folder, route, scale):
    helper, top, inside = ROUTES[route]
    Path(folder, helper).parent.mkdir(parents=True, exist_ok=True)
    Path(folder, "family.py").write_text(SCALED.format(top=top, inside=inside))
    # Every edit has the same size and time, which is all that a .pyc file looks at.
    Path(folder, helper).write_text(f"SCALE = {scale}")
    os.utime(Path(folder, helper), (1e9, 1e9))
    return {"family": f"{folder}/family.py:Mine", "dim": 2}


def train_until_killed(study, monkeypatch):
    """Leave the checkpoint of the last step, and no result."""
    monkeypatch.setenv("ICLOPS_CHECKPOINT_SECONDS", "0")
    run_here(study, "generate")
    with monkeypatch.context() as killed:
        killed.setattr(store, "commit", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            run_here(study, "train")


def stored_scales(plan):
    """Each set of test tasks holds the inverses of the family's matrices."""
    run_here(plan, "generate")
    tasks = plan.experiments[0].models[0].evaluation.inputs["tasks"]
    folder = store.folder(plan.address(tasks))
    return [read_array(folder, file.stem)[0, 0, 0] for file in sorted(folder.glob("operators*"))]


@pytest.mark.parametrize("route", ROUTES)
def test_an_edited_helper_is_noticed_and_runs(planned, route):
    for scale in (2, 4, 2):
        study = planned(tiny_systems(tasks=write_family("a", route, scale)))
        assert stored_scales(study) == [scale]
    assert "generate" not in pending(planned(tiny_systems(tasks=write_family("a", route, 2))))


@pytest.mark.parametrize("route", ROUTES)
def test_each_folder_gets_its_own_helper(planned, route):
    shifts = {"b": {"tasks": write_family("b", route, 4)}}
    shifts["a again"] = {"tasks": write_family("a", route, 2) | {"family": "./a/family.py:Mine"}}
    experiment = tiny_systems(
        tasks=write_family("a", route, 2), test={"tasks": 2, "shifts": shifts}
    )
    assert stored_scales(planned(experiment)) == [2, 4, 2]


@pytest.mark.parametrize("route", ["at the top", "in a function", "import_module"])
def test_the_working_directorys_module_of_the_same_name_is_another(planned, monkeypatch, route):
    Path("helper.py").write_text("SCALE = 100")
    monkeypatch.syspath_prepend(Path.cwd())
    theirs = importlib.import_module("helper")
    try:
        assert stored_scales(planned(tiny_systems(tasks=write_family("a", route, 2)))) == [2]
        assert importlib.import_module("helper") is theirs
    finally:
        del sys.modules["helper"]


def test_a_library_of_a_helper_outside_the_key_is_followed(planned, monkeypatch):
    experiment = tiny_systems(tasks=write_family("a", "sys.path", "2; import skfem"))
    run_here(planned(experiment))
    version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda n: "99" if n == "scikit-fem" else version(n))
    assert "train" in pending(planned(experiment))


@pytest.mark.parametrize(("edit", "resumes"), [("# a comment", True), ("LOW = 0.3", False)])
def test_a_checkpoint_of_an_edited_helper_is_not_resumed(
    planned, monkeypatch, caplog, edit, resumes
):
    code = (ROOT / "config/examples/own_systems.py").read_text()
    Path("model.py").write_text(code.replace("0.4", "__import__('helper').LOW"))
    Path("helper.py").write_text("LOW = 0.4\n")
    experiment = tiny_systems(model={"architecture": "model.py:Richardson"}, train={"steps": 3})
    train_until_killed(planned(experiment), monkeypatch)
    Path("helper.py").write_text(f"LOW = 0.4\n{edit}")
    with caplog.at_level("INFO"):
        run_here(planned(experiment), "train")
    assert ("resuming after step" in caplog.text) == resumes


def test_a_resumed_training_remembers_the_helpers_of_its_earlier_steps(planned, monkeypatch):
    code = (ROOT / "config/examples/own_systems.py").read_text()
    Path("model.py").write_text(code.replace("+ size *", "+ __import__('helper').ONE * size *"))
    Path("helper.py").write_text("ONE = 1")
    experiment = tiny_systems(model={"architecture": "model.py:Richardson"}, train={"steps": 3})
    train_until_killed(planned(experiment), monkeypatch)
    run_here(planned(experiment), "train")  # no step is left, so the helper does not run again
    Path("helper.py").write_text("ONE = 2")
    assert "train" in pending(planned(experiment))


def test_an_edit_outside_the_key_outdates_all_that_followed(planned):
    experiment = tiny_systems(tasks=write_family("a", "sys.path", 2))
    run_here(planned(experiment))
    assert not pending(planned(experiment))
    write_family("a", "sys.path", "2  # a comment")
    assert not pending(planned(experiment))
    write_family("a", "sys.path", 4)
    study = planned(experiment)
    assert len(pending(study)) == len(study.steps)


def test_helpers_that_swap_their_contents_change_the_key(planned):
    Path("family.py").write_text(SCALED.format(top="import helper, other", inside=""))
    plans = []
    for first, second in ((2, 3), (3, 2)):
        Path("helper.py").write_text(f"SCALE = {first}")
        Path("other.py").write_text(f"SCALE = {second}")
        plans.append(planned(tiny_systems(tasks={"family": "family.py:Mine"})))
    assert "train" in changed(*plans)


def test_a_helper_edited_while_its_job_waits_fails_the_job(planned):
    study = planned(tiny_systems(tasks=write_family("a", "in a function", 2)))
    write_family("a", "in a function", 4)
    with pytest.raises(IclopsError, match=r"helper\.py changed after this run was planned"):
        run_here(study, "generate")


def test_a_hidden_file_in_an_input_folder_counts(planned):
    Path("family.py").write_text(FAMILY.replace("    def", "    folder: iclops.InputPath\n    def"))
    Path("neighbour_of_mine.py").write_text("SCALE = 2")
    Path("inputs/.deep").mkdir(parents=True)
    plans = []
    for text in "12":
        Path("inputs/.deep/.scale").write_text(text)
        plans.append(planned(tiny_systems(tasks={"family": "family.py:Mine", "folder": "inputs"})))
    assert "train" in changed(*plans)


def test_a_transport_family_may_call_its_input_path(planned):
    code = (ROOT / "config/examples/own_transport.py").read_text()
    Path("own.py").write_text(
        code.replace("    optimal =", "    path: iclops.InputPath\n    optimal =")
    )
    study = planned(tiny_transport(tasks={"family": "own.py:Skewed", "path": "own.py"}))
    assert "own.py" in study.experiments[0].models[0].evaluation.files


def test_a_library_that_own_code_imports_is_in_the_key(planned):
    Path("family.py").write_text(SCALED.format(top="import jinja2", inside=""))
    study = planned(tiny_systems(tasks={"family": "family.py:Mine"}))
    assert "Jinja2" in study.experiments[0].models[0].training.code.versions


def test_a_stored_model_says_when_its_class_has_been_edited(planned):
    code = (ROOT / "config/examples/own_systems.py").read_text().replace("0.4", "helper.LOW")
    Path("model.py").write_text(f"{code}\nimport helper")
    Path("helper.py").write_text("LOW = 0.4")
    Path("baseline.py").write_text("def zero(inputs, outputs, query): return 0 * query")
    experiment = tiny_systems(model={"architecture": "model.py:Richardson"}, train={"steps": 2})
    experiment["test"]["baselines"] = "baseline.py:zero"
    run_here(planned(experiment))
    Path("baseline.py").write_text("")
    Path("model.py").write_text(f"{code}\nimport helper  # a comment")
    with warnings.catch_warnings(action="error"):
        iclops.load("results/mine/small")
    for file in ("helper.py", "model.py"):
        before = Path(file).read_text()
        Path(file).write_text(f"{before}\nEDITED = True")
        with pytest.warns(UserWarning, match=f"and {file} has been edited"):
            iclops.load("results/mine/small")
        Path(file).write_text(before)


def test_own_code_invalidates_just_what_depends_on_it(planned):
    Path("family.py").write_text(FAMILY)
    Path("neighbour_of_mine.py").write_text("SCALE = 2")
    Path("baseline.py").write_text("def zero(inputs, outputs, query): return 0 * query")
    own = tiny_systems(
        "own", tasks={"family": "family.py:Mine"}, test={"baselines": "baseline.py:zero"}
    )
    first = planned(own, tiny_systems())
    Path("family.py").write_text(FAMILY + "# a comment")
    assert not changed(first, planned(own, tiny_systems()))
    Path("baseline.py").write_text("def zero(inputs, outputs, query): return query * 0")
    assert changed(first, planned(own, tiny_systems())) == {"evaluate", "summarise", "draw"}
    Path("neighbour_of_mine.py").write_text("SCALE = 3")
    last = planned(own, tiny_systems())
    assert not first.experiments[0].steps.keys() & last.experiments[0].steps.keys()
    assert first.experiments[1].steps.keys() == last.experiments[1].steps.keys()


def test_own_helpers_are_followed_and_kept_apart(planned):
    for folder, scale in (("x", 2), ("y", 3)):
        Path(folder, "neighbour_of_mine").mkdir(parents=True)
        Path(folder, "family.py").write_text(FAMILY)
        Path(folder, "neighbour_of_mine/__init__.py").write_text(
            "from neighbour_of_mine.deep import SCALE"
        )
        Path(folder, "neighbour_of_mine/deep.py").write_text(f"SCALE = {scale}")
    both = [tiny_systems(name, tasks={"family": f"{name}/family.py:Mine"}) for name in "xy"]
    first = planned(*both)
    x, y = (
        each.experiment.points[0].settings.tasks.matrix(np.random.default_rng(0))
        for each in first.experiments
    )
    np.testing.assert_allclose(3 * x, 2 * y)
    Path("y/neighbour_of_mine/deep.py").write_text("SCALE = 4")
    assert "train" in changed(first, planned(*both))
