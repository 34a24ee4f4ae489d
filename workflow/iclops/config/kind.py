"""What the pipeline needs to know of a kind of experiment.

A kind is a folder, whose name is its name in configs. Its `kind.py` has a `Kind` called `KIND`,
which gathers the config keys of its `schema.py` and the steps of its `plan.py`. Each step names a
rule of the workflow, and a module in its `steps/`. Outside the folder, add the kind to `layers` in
pyproject.toml and to `SECTIONS` in docs/make_reference.py.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from iclops.config.experiment import Experiment, Point
from iclops.config.schema import Section, Shift, Study, TestSection
from iclops.core.components import Component
from iclops.core.settings import Settings


@dataclass(frozen=True)
class Kind:
    point: type[Settings]
    """The schema of one sweep point. Its fields are sections of the experiment, such as `train`."""
    problem: type[Settings]
    """The schema of those sections that a shift may change."""
    test: type[TestSection]
    suited_test: Callable[[Any, list[Any]], Any]
    """Gives the `test` with the defaults that suit these points, or calls `refuse`."""
    shifted_problem: Callable[[Any, Shift], Settings]
    """Gives a point's problem under a shift, or calls `refuse`."""
    filled: Callable[[Any, Any], dict[str, Any]]
    """Gives a point's settings and the `test`, by section, with the defaults that they imply."""
    train: Callable[[Study, Point, int], Any]
    """Plans the training of one point and seed, as a `Step`."""
    tests: Callable[[Study, Experiment, Point, list[Any], int], Any]
    """Plans the scoring of one seed's trainings that share the point's problem, as `Tests`."""
    figure_names: Callable[[Experiment], list[str]]
    """Lists the figures that its `report/figures.py` will be asked to draw."""
    describe: Callable[[list[dict[str, Any]], dict[str, str]], dict[str, str]]
    """Puts the filled settings of all points into words by heading, given each component's
    sentence. `Model`, `Training` and `Test` must be among the headings."""
    components: tuple[type[Component], ...]
    """The base classes of its families and models, whose sentences the report uses."""
    unused: Callable[[Any], dict[tuple[str, str], str]] = lambda point: {}
    """For the section and key of each setting that has no effect at a point: why not."""
    extra_files: Callable[[Experiment], list[str]] = lambda experiment: []
    """Lists the files that its `report/findings.py` will write beside the metrics."""
    labels: Callable[[list[Any]], dict[str, str]] = lambda points: {}
    """Gives the defaults of `figures.labels` that these points' settings call for."""
    inherited: Callable[[Section, Study], Section] = lambda sections, earlier: sections
    """Gives a point's sections with any defaults that they take from elsewhere, such as from the
    `experiments` before theirs."""
    tested_apart: Callable[[Any, Any], Hashable] = lambda test, point: None
    """Under this `test`, points of one problem share their test tasks only if this is equal."""
    scores_untrained: Callable[[Any], bool] = lambda point: True
    """Whether a point's model is scored before its training too. If not, it is `last_frame`."""


def kind_named(name: str) -> Kind:
    return import_module(f"iclops.{name}.kind").KIND
