"""What the import contracts cannot say of the source."""

import re
import subprocess
import sys
from graphlib import TopologicalSorter

import grimp

from iclops.core.catalogue import KINDS
from support import ROOT


def test_no_modules_import_each_other_and_none_imports_snakemake():
    graph = grimp.build_graph("iclops", include_external_packages=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "snakemake" not in TopologicalSorter(imports).static_order()


def test_the_pipelines_code_names_no_kind():
    package = ROOT / "workflow/iclops"
    for path in (*package.glob("pipeline/**/*.py"), *package.glob("config/*.py")):
        code = re.sub(r'"""(?s:.*?)"""|#.*', "", path.read_text())
        assert not re.findall("|".join(KINDS), code), path


def test_a_study_of_every_kind_is_planned_without_the_slowest_imports():
    code = (
        "import sys, support, iclops.pipeline.run.preparation\n"
        "support.publications_of(support.plan_of(support.ROOT / 'config/quick.yaml'))\n"
        "print(*{'torch', 'sklearn', 'numba', 'matplotlib'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT / "tests") == b"\n"
