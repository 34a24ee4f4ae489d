"""Check one entry of `experiments` against the schemas of its kind."""

import json
from functools import reduce
from itertools import islice
from typing import Any

from iclops.common.hints import suggestion
from iclops.common.settings import Mix, Range, Settings
from iclops.pipeline.config.document import KeyPath
from iclops.pipeline.config.experiment import Experiment, Point
from iclops.pipeline.config.problems import ConfigProblem, under
from iclops.pipeline.config.schema import Outline, Shift
from iclops.pipeline.config.sweeps import MAX_SWEEP, expand
from iclops.pipeline.kinds.kind import Kind
from iclops.pipeline.kinds.registry import KINDS
from iclops.report.settings import KEY_COLUMNS, TRAINING_METRICS


def resolve(given: dict[str, Any], default_seeds: tuple[int, ...]) -> Experiment:
    outline = Outline.model_validate(given)
    if outline.kind not in KINDS:
        message = f"unknown value '{outline.kind}'; {suggestion(outline.kind, KINDS)}"
        raise ConfigProblem((("kind",), message))
    kind = KINDS[outline.kind]
    if outline.covariates and "covariates" not in kind.point.model_fields:
        raise ConfigProblem(
            (("covariates",), f"does not apply to {outline.kind}; see tasks.source")
        )
    with under("test"):
        test: Any = kind.test.model_validate(outline.test)
    sections = {key: getattr(outline, key) for key in kind.point.model_fields}
    expanded = list(islice(expand(kind.point, sections), MAX_SWEEP + 1))
    if len(expanded) > MAX_SWEEP:
        message = f"the sweep has over {MAX_SWEEP} points, the limit"
        raise ConfigProblem((expanded[0][1][0], message))
    points = [
        Point(
            settings,
            {"_".join(map(str, keys)): _column_value(settings, keys) for keys in swept},
            _problems(kind, settings, test.shifts),
        )
        for settings, swept in expanded
    ]
    if len({json.dumps(point.swept) for point in points}) < len(points):
        message = "the sweep holds one value twice, or two mixes with the same longest length"
        raise ConfigProblem((expanded[0][1][0], message))
    experiment = Experiment(outline, outline.seeds or default_seeds, test, points)
    _check_claims(experiment)
    return experiment


def check_metric(metric: str) -> None:
    known = [*TRAINING_METRICS, *(name for kind in KINDS.values() for name in kind.metrics)]
    if metric not in known:
        raise ConfigProblem(
            (("metric",), f"unknown metric '{metric}'; {suggestion(metric, known)}")
        )


def _column_value(settings: Settings, keys: KeyPath) -> Any:
    value: Any = reduce(getattr, map(str, keys), settings)
    if isinstance(value, Mix):
        return value.longest
    if isinstance(value, Range):
        return value.low if value.low == value.high else f"{value.low:g} to {value.high:g}"
    if isinstance(value, Settings):
        return value.model_dump_json(exclude_unset=True)
    return str(value) if not isinstance(value, int | float | list | dict) else value


def _problems(kind: Kind, point: Settings, shifts: dict[str, Shift]) -> dict[str, Any]:
    unshifted = {key: getattr(point, key) for key in kind.problem.model_fields}
    problems = {"none": kind.problem.model_construct(**unshifted)}
    for name, shift in shifts.items():
        with under("test", "shifts", name):
            if not shift.model_dump(exclude_defaults=True):
                raise ConfigProblem(((), "it changes nothing"))
            if name in ("none", "held_out"):
                raise ConfigProblem(((), "this name is taken"))
            problems[name] = kind.shifted(point, shift)
    return problems


def _check_claims(experiment: Experiment) -> None:
    columns = [*KEY_COLUMNS, *experiment.sweeps]
    for index, claim in enumerate(experiment.outline.claims):
        with under("claims", index):
            check_metric(claim.metric)
            if claim.against in ("method", "shift", "group"):
                raise ConfigProblem((("against",), "must be a column of numbers"))
            for column in filter(None, [*claim.where, *claim.over, claim.against]):
                if column not in columns:
                    raise ConfigProblem(
                        ((), f"no column '{column}'; {suggestion(column, columns)}")
                    )
    if experiment.outline.claims and len(experiment.seeds) < 2:
        raise ConfigProblem((("claims",), "an interval needs at least two seeds"))
