"""What the pipeline needs to know of a kind of experiment, such as `systems`.

A kind is one folder beside this file, and an entry in `registry.py`. The folder has:

    kind.py       its `Kind`, which gathers the next three files
    schema.py     its config keys, and the shifts that it allows
    plan.py       the steps that train and score its models, and the files that it publishes
    words.py      what an experiment ran, for the report, and the definitions of its terms
    steps/        one module for each planned step, with a function `run(job, ...)`
    findings.py   its tables and warnings, as `FINDINGS`, for the step `summarise`
    figures.py    its figures of metrics, as `draw(name, results)`, for the step `draw`
    pictures.py   its figures of single tasks and models, which `figures.py` calls

"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from iclops.core.settings import Settings
from iclops.pipeline.config.experiment import Experiment, Point
from iclops.pipeline.config.schema import Shift, Study
from iclops.pipeline.plan.step import Step

_MODEL_TERMS = {
    "transformer": "The model after training.",
    "untrained": "The same model with the weights that its training started from.",
}
_TRAINING_TERMS = {
    "converged": "The share of the fits whose loss had stopped falling.",
    "kept_step": "The step whose weights did best on the tasks that were set aside.",
}


@dataclass(frozen=True)
class Kind:
    # From schema.py:
    point: type[Settings]
    """The schema of one sweep point. Its fields are sections of the experiment, such as `train`."""
    problem: type[Settings]
    """The schema of those sections that a shift may change."""
    test: type[Settings]
    """The schema of `test`, with at least `tasks`, `prompt_length`, `shifts` and `baselines`."""
    suited_test: Callable[[Any, list[Any]], Any]
    """Gives the `test` with the defaults that suit these points, or raises a `ConfigProblem`."""
    shifted_problem: Callable[[Any, Shift], Settings]
    """Gives a point's problem under a shift, or raises a `ConfigProblem`."""
    filled: Callable[[Any, Any], dict[str, Any]]
    """Gives a point's settings and the `test`, by section, with the defaults that they imply."""

    # From plan.py:
    train: Callable[[Study, Point, int], Step]
    """Plans the training of one point and seed."""
    evaluate: Callable[[Study, Experiment, Point, list[Step], int], Step]
    """Plans the scoring of one seed's trainings that share the point's problem."""
    figure_names: Callable[[Experiment], list[str]]
    """Lists the figures that `figures.py` will be asked to draw."""

    # From words.py:
    describe: Callable[[list[dict[str, Any]]], dict[str, str]]
    """Puts the filled settings of all points into words, by heading. `Model`, `Training` and
    `Test` must be among the headings."""
    templates: dict[str, str]
    """A sentence for each built-in component. See `describing.py`."""
    baselines: dict[str, str]
    """The definition of each built-in method that the trained model is compared with."""
    metrics: dict[str, str]
    """The definition of each metric that its steps can report. Claims may name only these."""

    extra_files: Callable[[Experiment], list[str]] = lambda experiment: []
    """Lists the files that `findings.py` will write beside the metrics."""
    extra_columns: Callable[[Any], tuple[str, ...]] = lambda test: ()
    """Lists the further columns that the metrics have under this `test`."""

    @property
    def terms(self) -> dict[str, str]:
        """The report's glossary of methods and metrics."""
        return _MODEL_TERMS | self.baselines | self.metrics | _TRAINING_TERMS
