"""The cache follows the code that a user's classes really run."""

import os
import shutil
import sys
import warnings
from importlib import metadata
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

import iclops
from iclops.cli.main import main
from iclops.cli.status import describe
from iclops.core.artefacts import read_array
from iclops.core.errors import IclopsError
from iclops.pipeline.cache import store
from iclops.systems.family import Systems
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
def test_two_helpers_with_one_name_are_refused(planned, route):
    shifts = {"b": {"tasks": write_family("b", route, 4)}}
    experiment = tiny_systems(
        tasks=write_family("a", route, 2), test={"tasks": 2, "shifts": shifts}
    )
    with pytest.raises(IclopsError, match=r"a/.*helper.py and .*b/.*helper.py have one name"):
        stored_scales(planned(experiment))


def test_so_is_a_module_of_that_name_in_the_working_directory(planned, monkeypatch):
    Path("helper.py").write_text("SCALE = 100")
    tasks = write_family("a", "at the top", 2)
    monkeypatch.syspath_prepend(Path.cwd())
    with pytest.raises(IclopsError, match="have one name"):
        Systems.named(tasks["family"])


DATA = """
import pathlib, tempfile
import h5py, numpy as np
import iclops

HERE = pathlib.Path(__file__).parent
{top}

class Mine(iclops.SystemFamily):
    file: str = ""

    def matrix(self, rng):
        return np.eye(self.dim) / {scale}
"""
READS = {
    "open": ("", "float(open('scale.txt').read())"),
    "numpy, at the top": ("SCALE = np.loadtxt(HERE / ('scale' + '.txt'))", "SCALE"),
    "a file that may be missing": ("", "(np.load('scale.npy') if exists('scale.npy') else 2)"),
    "h5py": ("", "h5py.File(HERE / 'other.h5')['scale'][()]"),
    "h5py, by a setting": ("", "h5py.File(self.file)['scale'][()]"),
    "h5py, by a path in pieces": ("", "h5py.File(HERE / 'data' / f'run{1}.h5')['scale'][()]"),
    "a folder's last file": ("", "float(max(HERE.glob('runs/*')).name)"),
    "a file deep in a pattern": ("import glob", "len(glob.glob('deep/*/w.txt'))"),
    "the same by pathlib": ("", "len(list(HERE.glob('deep/*/w.txt')))"),
    "another thread": (
        "from concurrent.futures import ThreadPoolExecutor as Pool",
        "next(Pool().map(np.loadtxt, ['scale.txt']))",
    ),
    "a hidden folder of the home": ("", "np.loadtxt(pathlib.Path.home() / '.lab/scale.txt')"),
    "SciPy's Matrix Market": ("import scipy.io", "scipy.io.mmread('scale.mtx')[0, 0]"),
    "a folder's number of files": ("import os", "len(os.listdir('runs'))"),
}


def write_data(route, scale):
    top, read = READS[route]
    top += "\ndef exists(name):\n    try: return open(name)\n    except OSError: return None"
    Path("family.py").write_text(DATA.format(top=top, scale=read))
    Path("scale.txt").write_text(str(scale))
    Path("scale.npy").unlink(missing_ok=True)
    if scale != 2:
        np.save("scale.npy", scale)
    shutil.rmtree("runs", ignore_errors=True)
    for folder in ("data", *(f"runs/{count + 1}" for count in range(scale))):
        Path(folder).mkdir(parents=True, exist_ok=True)
    for count in range(4):
        (file := Path(f"deep/{count}/w.txt")).parent.mkdir(parents=True, exist_ok=True)
        file.touch() if count < scale else file.unlink(missing_ok=True)
    if "home" in read:
        (Path.home() / ".lab").mkdir(exist_ok=True)
        shutil.copy("scale.txt", Path.home() / ".lab")
    scipy.io.mmwrite("scale.mtx", np.array([[scale]]))
    for name in ("scale.h5", "other.h5", "data/run1.h5"):
        with h5py.File(name, "w") as file:
            file["scale"] = scale
    file = "scale.h5" if "self.file" in read else ""
    return tiny_systems(tasks={"family": "family.py:Mine", "dim": 2, "file": file})


@pytest.mark.parametrize("route", READS)
def test_a_data_file_that_own_code_opens_is_followed_and_a_revert_computes_nothing(
    planned, route, monkeypatch, tmp_path_factory
):
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    for scale in (2, 4):
        assert stored_scales(planned(write_data(route, scale))) == [scale]
    for scale in (2, 4):
        assert "generate" not in pending(study := planned(write_data(route, scale)))
        assert stored_scales(study) == [scale]


def test_status_names_that_file_and_clean_keeps_its_results(planned):
    for scale in (2, 4):
        study = planned(write_data("open", scale))
        assert ("    scale.txt changed" in describe(study)) == (scale == 4)
        run_here(study)
    main(["clean", "--yes"])
    assert not pending(planned(write_data("open", 4)))


def test_files_that_own_code_writes_are_no_inputs(planned):
    top = "[*HERE.glob('*.txt')]; open('log.txt', 'a').write('x'); open('log.txt').read()"
    Path("family.py").write_text(DATA.format(top=top, scale="(tempfile.TemporaryFile() and 2)"))
    run_here(planned(experiment := tiny_systems(tasks={"family": "family.py:Mine"})))
    assert not pending(planned(experiment))


def test_nor_is_the_folder_that_an_import_searches(planned):
    look = "import importlib.metadata as m; m.entry_points(); import importlib.util as u"
    scale = "(__import__('importlib').invalidate_caches() or u.find_spec('absent') or 2)"
    Path("family.py").write_text(DATA.format(top=look, scale=scale))
    run_here(planned(experiment := tiny_systems(tasks={"family": "family.py:Mine"})))
    Path("notes.txt").touch()
    assert not pending(planned(experiment))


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


def test_a_package_of_helpers_is_followed(planned):
    Path("neighbour_of_mine").mkdir()
    Path("family.py").write_text(FAMILY)
    Path("neighbour_of_mine/__init__.py").write_text("from neighbour_of_mine.deep import SCALE")
    plans = []
    for scale in (2, 3):
        Path("neighbour_of_mine/deep.py").write_text(f"SCALE = {scale}")
        plans.append(planned(tiny_systems(tasks={"family": "family.py:Mine"})))
    assert "train" in changed(*plans)
