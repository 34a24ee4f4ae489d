"""Check that claims, overlays and `figures` name things that the results will have."""

from iclops.config.experiment import Experiment
from iclops.config.problems import check_among, under
from iclops.core.notes import listed
from iclops.core.own_code import own_attribute
from iclops.core.settings import refuse
from iclops.report.glossary import METHODS, METRICS
from iclops.report.settings import Claim, Condition, Look, Overlay


def check_claims(claims: list[Claim], members: list[Experiment], *more_columns: str) -> None:
    columns = [*more_columns, *(column for each in members for column in each.columns)]
    metrics, seeds = _metrics(members), set.intersection(*(set(each.seeds) for each in members))
    dropped = set.intersection(*(set(each.test.without) for each in members))
    for index, claim in enumerate(claims):
        with under("claims", index):
            _check_condition(claim, members, columns, metrics)
            for condition in claim.conditions:
                named = [*condition.where.get("method", ()), *condition.over.get("method", ())]
                for name in dropped.intersection([condition.metric, *named]):
                    refuse(((), f"it needs {name}, which `test.without` leaves out"))
                if "untrained" in named and not any(each.has_untrained for each in members):
                    message = "the untrained model repeats the last frame, so name last_frame"
                    refuse(((), message))
            for place, condition in enumerate(claim.also):
                with under("also", place):
                    _check_condition(condition, members, columns, metrics)
    if claims and len(seeds) < 2:
        shared = " that its experiments share" if "experiment" in columns else ""
        refuse(("claims", f"an interval needs at least two seeds{shared}"))


def _check_condition(
    condition: Condition, members: list[Experiment], columns: list[str], metrics: list[str]
) -> None:
    check_among(condition.metric, metrics, ("metric",), "unknown metric")
    if condition.against in ("method", "shift", "group", "model", "experiment"):
        refuse(("against", "must be a column of numbers"))
    if "experiment" in condition.where | condition.over and "experiment" not in columns:
        refuse(((), "a claim across experiments goes in the `claims` of an overlay"))
    for column in condition.where | condition.over:
        check_among(column, columns, (), "no column")
    if condition.against:
        check_among(condition.against, [*columns, "covariance_distance"], (), "no column")
    for key in ("where", "over"):
        for column, wanted in getattr(condition, key).items():
            swept = [point.swept.get(column) for each in members for point in each.points]
            are_numbers = all(type(value) in (int, float) for value in (*swept, *wanted))
            if are_numbers and wanted and set(swept).isdisjoint(wanted):
                message = f"no model has {wanted[0]}; the sweep has {listed(dict.fromkeys(swept))}"
                refuse(((key, column), message))


def check_more_seeds(experiment: Experiment) -> None:
    if more := experiment.outline.more_seeds:
        keys = "more_seeds", "where"
        for column in more.where:
            check_among(column, experiment.sweeps, keys, "no swept column")
        chosen = [point.swept for point in experiment.points if point.is_among(more.where)]
        for column, values in more.where.items():
            for value in set(values) - {swept[column] for swept in chosen}:
                refuse((keys, f"no point that it selects has {column} = {value}"))


def check_overlay(overlay: Overlay, experiments: dict[str, Experiment]) -> None:
    for name in overlay.experiments:
        check_among(name, experiments, ("experiments",), "no experiment")
    members = [experiments[name] for name in overlay.experiments]
    if overlay.metric:
        check_among(overlay.metric, _metrics(members), ("metric",), "unknown metric")
    check_claims(overlay.claims, members, "experiment")
    for index, claim in enumerate(overlay.claims):
        for condition in claim.conditions:
            named = [*condition.where.get("experiment", ()), *condition.over.get("experiment", ())]
            for name in (str(each) for each in named if "*" not in str(each)):
                check_among(name, overlay.experiments, ("claims", index), "no experiment")
    check_look(overlay.figures, members)


def check_look(look: Look, experiments: list[Experiment]) -> None:
    own = [own_attribute(name) for each in experiments for name in each.test.baselines]
    for method in look.methods:
        check_among(method, {*METHODS, *own}, ("figures", "methods"), "no method")
    names = {*METHODS, *own, *_metrics(experiments), "none", "held_out", "pool"}
    for each in experiments:
        names |= {each.name, *each.columns, *each.test.shifts}
        names |= {v for point in each.points for v in point.swept.values() if isinstance(v, str)}
    for name in look.labels:
        check_among(name, names, ("figures", "labels", name), "nothing is called")


def _metrics(experiments: list[Experiment]) -> list[str]:
    return [*METRICS, *(own_attribute(name) for each in experiments for name in each.test.metrics)]
