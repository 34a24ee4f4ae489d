"""An experiment with its sweep expanded and its shifts applied."""

import json
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import Any

from iclops.common.hints import suggestion
from iclops.common.settings import Mix, Range, Settings
from iclops.pipeline.config.document import KeyPath
from iclops.pipeline.config.problems import ConfigProblem, under
from iclops.pipeline.config.schema import (
    Outline,
    Shift,
    SystemsPoint,
    SystemsProblem,
    SystemsTest,
    TransportPoint,
    TransportProblem,
    TransportTest,
)
from iclops.pipeline.config.sweeps import MAX_SWEEP, expand, shifted
from iclops.report.settings import KEY_COLUMNS
from iclops.transport.family import TransportFamily


@dataclass(frozen=True)
class Point:
    settings: Any
    """A `SystemsPoint` or a `TransportPoint`."""
    swept: dict[str, Any]
    """The values of the swept settings, by column name."""
    problems: dict[str, Any]
    """The tasks (and covariates) of each test, from `none` on."""


@dataclass(frozen=True)
class Experiment:
    outline: Outline
    seeds: tuple[int, ...]
    test: Any
    """A `SystemsTest` or a `TransportTest`."""
    points: list[Point]

    @property
    def name(self) -> str:
        return self.outline.name

    @property
    def sweeps(self) -> list[str]:
        return list(dict.fromkeys(column for point in self.points for column in point.swept))

    @property
    def shift_groups(self) -> dict[str, str]:
        """What each shift changes. Figures give each such thing a panel."""
        return {name: _subject(shift) for name, shift in self.test.shifts.items()}


def resolve(given: dict[str, Any], default_seeds: tuple[int, ...]) -> Experiment:
    outline = Outline.model_validate(given)
    systems = outline.kind == "systems"
    if outline.covariates and not systems:
        raise ConfigProblem((("covariates",), "applies to systems only; see tasks.source"))
    with under("test"):
        test = (SystemsTest if systems else TransportTest).model_validate(outline.test)
    schema: type[Settings] = SystemsPoint if systems else TransportPoint
    sections = {key: getattr(outline, key) for key in schema.model_fields}
    expanded = list(islice(expand(schema, sections), MAX_SWEEP + 1))
    if len(expanded) > MAX_SWEEP:
        raise ConfigProblem(
            (expanded[0][1][0], f"the sweep has over {MAX_SWEEP} points, the limit")
        )
    points = [
        Point(
            settings,
            {"_".join(map(str, keys)): _column_value(settings, keys) for keys in swept},
            _problems(settings, test.shifts),
        )
        for settings, swept in expanded
    ]
    if len({json.dumps(point.swept) for point in points}) < len(points):
        raise ConfigProblem(
            (
                expanded[0][1][0],
                "the sweep holds one value twice, or two mixes with the same longest length",
            )
        )
    experiment = Experiment(outline, outline.seeds or default_seeds, test, points)
    _check_claims(experiment)
    return experiment


def _column_value(settings: Settings, keys: KeyPath) -> Any:
    value: Any = reduce(getattr, map(str, keys), settings)
    if isinstance(value, Mix):
        return value.longest
    if isinstance(value, Range):
        return value.low if value.low == value.high else f"{value.low:g} to {value.high:g}"
    if isinstance(value, Settings):
        return value.model_dump_json(exclude_unset=True)
    return str(value) if isinstance(value, str | tuple) or value is None else value


def _problems(point: Any, shifts: dict[str, Shift]) -> dict[str, Any]:
    schema: type[Settings] = SystemsProblem if isinstance(point, SystemsPoint) else TransportProblem
    base = point.model_dump(mode="json", include=set(schema.model_fields))
    problems = {"none": schema.model_construct(**{key: getattr(point, key) for key in base})}
    for name, shift in shifts.items():
        with under("test", "shifts", name):
            changes = shift.model_dump(exclude_defaults=True)
            if name in ("none", "held_out") or not changes:
                raise ConfigProblem(((), "this name is taken" if changes else "it changes nothing"))
            if "rho" in shift.covariates and base.get("covariates", {}).get("family") == "white":
                if hasattr(point.tasks, "space") and "family" not in shift.covariates:
                    message = "a PDE's white noise has no rho; train on equicorrelated covariates"
                    raise ConfigProblem((("covariates", "rho"), message))
                changes["covariates"].setdefault("family", "equicorrelated")
            problems[name] = shifted(schema, base, changes)
            _check_comparable(point.tasks, getattr(problems[name], "tasks"))  # noqa: B009
    return problems


def _check_comparable(trained: Any, tested: Any) -> None:
    def refuse(message: str) -> ConfigProblem:
        return ConfigProblem((("tasks",), message))

    if hasattr(trained, "size"):
        if tested.size != trained.size:
            raise refuse(f"{tested.size} unknowns, but the model trains on {trained.size}")
        if hasattr(trained, "space") != hasattr(tested, "space"):
            raise refuse("a shift cannot pass between matrices and a PDE")
        if hasattr(trained, "space") and trained.space.mesh != tested.space.mesh:
            raise refuse("a shift must keep the mesh")
        if getattr(tested, "test_share", 0) > getattr(trained, "test_share", 1):
            raise refuse("a larger test_share would test on training matrices")
    elif not (isinstance(trained, TransportFamily) and isinstance(tested, TransportFamily)):
        raise refuse("a data set takes no shifts; see tasks.held_out")
    elif (tested.dim, tested.source) != (trained.dim, trained.source):
        raise refuse("a shift must keep the dimension and the source")


def _subject(shift: Shift) -> str:
    parts = [key for key in shift.tasks if key in ("diffusion", "potential", "space")]
    parts = parts or ["tasks"] * bool(shift.tasks)
    return " and ".join(parts + ["covariates"] * bool(shift.covariates))


def _check_claims(experiment: Experiment) -> None:
    columns = [*KEY_COLUMNS, *experiment.sweeps]
    for index, claim in enumerate(experiment.outline.claims):
        if len(experiment.seeds) < 2:
            raise ConfigProblem((("claims",), "an interval needs at least two seeds"))
        if claim.against in ("method", "shift", "group"):
            raise ConfigProblem((("claims", index, "against"), "must be a column of numbers"))
        for column in filter(None, [*claim.where, *claim.over, claim.against]):
            if column not in columns:
                message = f"no column '{column}'; {suggestion(column, columns)}"
                raise ConfigProblem((("claims", index), message))
