"""Check one entry of `experiments` against the schemas of its kind."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import reduce
from importlib.util import find_spec
from itertools import islice, takewhile
from typing import Any, NamedTuple

from iclops.config.coupling import coupled, has_coupling
from iclops.config.experiment import Experiment, Point
from iclops.config.kind import Kind, kind_named
from iclops.config.problems import check_among, under
from iclops.config.references import check_claims, check_look, check_more_seeds
from iclops.config.schema import Outline, Section, Shift, Study
from iclops.config.sweeps import MAX_SWEEP, Result, expand
from iclops.config.variants import Variant, names_of, variants_of
from iclops.core import catalogue
from iclops.core.catalogue import KINDS
from iclops.core.extras import lacking
from iclops.core.home import without_home
from iclops.core.settings import KeyPath, Mix, Range, Settings, refuse

Expanded = list[tuple[Result, tuple[KeyPath, ...]]]


class _Resolved(NamedTuple):
    settings: Any
    lengths: tuple[int, ...]
    """Those of the test, if they follow another setting."""
    numbers: dict[KeyPath, float]
    """Those of its couplings, which a sweep may vary."""


def resolve(given: dict[str, Any], study: Study) -> Experiment:
    is_list = isinstance(given.get("model"), list)
    outline = Outline.model_validate(given | {"model": {}} if is_list else given)
    check_among(outline.kind, KINDS, ("kind",), "unknown value")
    kind = kind_named(outline.kind)
    if outline.covariates and "covariates" not in kind.point.model_fields:
        refuse(("covariates", f"does not apply to {outline.kind}; its tasks say what is drawn"))
    is_coupled = has_coupling(outline.test.get("prompt_length"))
    with under("test"):
        test: Any = kind.test.model_validate(
            outline.test | ({"prompt_length": 1} if is_coupled else {})
        )
    variants = variants_of(given["model"]) if is_list else [Variant(outline.model)]
    before = takewhile(lambda each: each is not given, study.experiments)
    swept = _sweep(kind, outline, variants, study.model_copy(update={"experiments": [*before]}))
    if lengths := sorted({length for each, _ in swept for length in each.lengths}):
        test = test.model_copy(update={"prompt_length": tuple(lengths)})
    with under("test"):
        test = kind.suited_test(test, [each.settings for each, _ in swept])
    shifts, shift_values = _swept_shifts(kind, swept[0][0].settings, test.shifts)
    points = [
        Point(each.settings, values, _problems(kind, each.settings, shifts), each.lengths)
        for each, values in swept
    ]
    test = test.model_copy(update={"shifts": shifts})
    seeds = study.seeds_of.get(outline.name) or outline.seeds or study.seeds
    has_untrained = any(kind.scores_untrained(point.settings) for point in points)
    experiment = Experiment(outline, seeds, test, points, shift_values, has_untrained)
    _check_baselines_suit(experiment)
    check_more_seeds(experiment)
    check_claims(outline.claims, [experiment])
    check_look(outline.figures, [experiment])
    return experiment


def _sweep(
    kind: Kind, outline: Outline, variants: list[Variant], earlier: Study
) -> list[tuple[_Resolved, Section]]:
    """Each point's settings, and its swept values by column."""
    sections = {key: getattr(outline, key) for key in kind.point.model_fields}
    if has_coupling(lengths := outline.test.get("prompt_length")):
        sections["test"] = {"prompt_length": lengths}
    expanded: list[Expanded[_Resolved]] = []

    def validate(written: Section) -> _Resolved:
        given, numbers = coupled(written)
        test = given.pop("test", None)
        settings = kind.point.model_validate(kind.inherited(given, earlier))
        with under("test"):
            lengths = dict(kind.test.model_validate(test))["prompt_length"] if test else ()
        return _Resolved(settings, lengths, numbers)

    for variant in variants:
        own = {"model": variant.model, "train": outline.train | variant.train}
        with variant.blamed():
            expanded.append(_limited(expand(validate, sections | own)))
    everything = _limited((point for each in expanded for point in each), ("model",))
    _check_effects(kind, outline, variants, expanded)
    paths = list(dict.fromkeys(keys for _, swept in everything for keys in swept))
    names = names_of(variants, [each[0][0].settings.model.architecture for each in expanded])
    found = [
        (point, named | _values(point.settings, paths, point.numbers))
        for variant, name, each in zip(variants, names, expanded, strict=True)
        for named in [{} if variant.index is None else {"model": name}]
        for point, _ in each
    ]
    if len({json.dumps(values) for _, values in found}) < len(found):
        message = "the sweep holds one value twice, or two mixes with the same longest length"
        refuse((paths[0], message))
    return found


def _check_effects(
    kind: Kind, outline: Outline, variants: list[Variant], expanded: list[Expanded[_Resolved]]
) -> None:
    """Refuse a setting that has no effect at any point that it reaches."""
    reasons: dict[KeyPath, list[str | None]] = defaultdict(list)
    for variant, points in zip(variants, expanded, strict=True):
        unused = [kind.unused(point.settings) for point, _ in points]
        for section, given in (("tasks", outline.tasks), ("train", outline.train | variant.train)):
            for key in given:
                found = [each.get((section, key)) for each in unused]
                reasons[variant.place((section, key))] += found
    for keys, each in reasons.items():
        if all(each):
            refuse((keys, f"has no effect {each[0]}; leave it out"))


def _check_baselines_suit(experiment: Experiment) -> None:
    known, test = catalogue.baselines(experiment.outline.kind), experiment.test
    for name in filter(known.get, (*test.baselines, *test.without)):
        baseline = known[name]()
        suited = [p.settings for p in experiment.points if baseline.suits(p.settings, test)]
        if name in test.baselines and not suited:
            refuse((("test", "baselines"), f"{name} does not apply to these tests"))
        if name in test.baselines and baseline.extra and not find_spec(baseline.extra[0]):
            refuse((("test", "baselines"), f"{name}: {lacking(*baseline.extra)}"))
        if name in test.without and not any(map(baseline.is_default, suited)):
            message = f"has no effect on {name}, which is not scored here; leave it out"
            refuse((("test", "without"), message))


def _limited(
    points: Iterable[tuple[Result, tuple[KeyPath, ...]]], keys: KeyPath = ()
) -> Expanded[Result]:
    found = list(islice(points, MAX_SWEEP + 1))
    if len(found) > MAX_SWEEP:
        message = f"the sweep has over {MAX_SWEEP} points, the limit"
        refuse((keys or found[0][1][0], message))
    return found


def _values(
    settings: Settings, paths: Iterable[KeyPath], numbers: Mapping[KeyPath, float] = {}
) -> Section:
    """The settings at these keys, by column. One architecture may lack another's keys."""
    values = {}
    for keys in paths:
        with suppress(AttributeError, KeyError):
            value = numbers[keys] if keys in numbers else reduce(_entry, map(str, keys), settings)
            # A key may be a mesh's tag, and a column's name becomes that of a figure's file.
            column = re.sub(r"\W", "_", "_".join(map(str, keys)))
            values[column] = without_home(_column_value(value))
    return values


def _entry(section: Any, key: str) -> Any:
    return section[key] if isinstance(section, dict) else getattr(section, key)


def _column_value(value: Any) -> Any:
    if isinstance(value, Mix):
        return value.longest
    if isinstance(value, Range):
        return value.low if value.low == value.high else f"{value.low:g} to {value.high:g}"
    if isinstance(value, Settings):
        if value.model_fields_set == {"value"}:  # a constant field, written as a plain number
            return dict(value)["value"]
        return value.model_dump_json(exclude_unset=True)
    return value if value is None or isinstance(value, int | float | list | dict) else str(value)


def _swept_shifts(
    kind: Kind, point: Settings, given: dict[str, Shift]
) -> tuple[dict[str, Shift], dict[str, Section]]:
    """One shift for each point of a shift's sweep, and the swept values of those that have any."""

    def applied(changes: Section) -> tuple[Shift, Settings]:
        return (shift := Shift.model_validate(changes)), kind.shifted_problem(point, shift)

    shifts, shift_values = {}, {}
    for name, written in given.items():
        with under("test", "shifts", name):
            if not (changes := written.model_dump(exclude_defaults=True)):
                refuse(((), "it changes nothing"))
            if "scored_on" in written.tasks:
                refuse((("tasks", "scored_on"), "set this in the experiment's tasks"))
            for (shift, problem), paths in _limited(expand(applied, changes)):
                values = _values(problem, paths)
                parts = [
                    f"{keys[-1]} = {str(value).removesuffix('.0')}"
                    for keys, value in zip(paths, values.values(), strict=True)
                ]
                full_name = f"{name} ({', '.join(parts)})" if parts else name
                if name in ("none", "held_out") or full_name in shifts:
                    refuse(((), "this name is taken"))
                shifts[full_name] = shift
                if values:
                    shift_values[full_name] = {f"shift_{k}": value for k, value in values.items()}
    return shifts, shift_values


def _problems(kind: Kind, point: Settings, shifts: dict[str, Shift]) -> dict[str, Any]:
    unshifted = {key: getattr(point, key) for key in kind.problem.model_fields}
    problems = {"none": kind.problem.model_construct(**unshifted)}
    for name, shift in shifts.items():
        with under("test", "shifts", name):
            problems[name] = kind.shifted_problem(point, shift)
    return problems
