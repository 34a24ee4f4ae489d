"""What the pipeline needs to know of a kind of experiment, such as `systems`.

A kind is one folder beside this file, and one line in `registry.py`. The folder has:

    kind.py       its `Kind`
    schema.py     its config keys, and the shifts that it allows
    plan.py       the steps that train and score its models, and the files that it publishes
    steps/        one module for each of those steps, with a function `run(job, ...)`
    words.py      what an experiment ran, for the report, and the definitions of its terms
    findings.py   its tables and warnings, for the step `summarise`
    figures.py    its figures, for the step `draw`

Its stored models are opened by the module of the same name in `iclops.trained`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from iclops.common.settings import Settings
from iclops.pipeline.config.experiment import Experiment, Point
from iclops.pipeline.config.schema import Shift, Study
from iclops.pipeline.plan.step import Step


@dataclass(frozen=True)
class Kind:
    metrics: tuple[str, ...]
    """The metrics that its steps can report."""

    point: type[Settings]
    """The schema of one sweep point. Its fields are sections of the experiment, such as `train`."""
    problem: type[Settings]
    """The schema of those sections that a shift may change."""
    test: type[Settings]
    """The schema of `test`, which has at least `prompt_length` and `shifts`."""
    shifted: Callable[[Any, Shift], Settings]
    """Gives a point's problem under a shift, or raises a `ConfigProblem`."""

    train: Callable[[Study, Point, int], Step]
    """Plans the training of one point and seed."""
    evaluate: Callable[[Study, Experiment, Point, list[Step], int], Step]
    """Plans the scoring of one seed's trainings that share the point's problem."""
    figure_names: Callable[[Experiment], list[str]]
    """Lists the figures that `figures.py` will be asked to draw."""
    filled: Callable[[Any, Any], dict[str, Any]]
    """Gives a point's settings and the `test`, by section, with the defaults that they imply."""
    describe: Callable[[list[dict[str, Any]]], dict[str, str]]
    """Puts the filled settings of all points into words, by heading."""
    templates: dict[str, str]
    """A sentence for each built-in component. See `describing.py`."""
    terms: dict[str, str]
    """The definition of each method and metric."""
    suited_test: Callable[[Any, list[Any]], Any] = lambda test, points: test
    """Gives the `test` with the defaults that suit these points, or raises a `ConfigProblem`."""
    extra_files: Callable[[Experiment], list[str]] = lambda experiment: []
    """Lists the files that `findings.py` will write beside the metrics."""
    extra_columns: Callable[[Any], tuple[str, ...]] = lambda test: ()
    """Lists the further columns that the metrics have under this `test`."""
