"""What an experiment ran, in words and formulas, for the head of its part of the report."""

from collections.abc import Iterator, Mapping

from iclops.config.experiment import Experiment
from iclops.config.kind import Kind
from iclops.report.describing import Settings, either, in_words, name_of, value_in_words
from iclops.report.wording import Words


def account(kind: Kind, experiment: Experiment) -> list[tuple[str, str]]:
    """Headings with their texts. A list of models gets a model and a training for each."""
    named = {name: base.named(name) for base in kind.components for name in base.names()}
    sentences = {name: each.sentence for name, each in named.items() if each.sentence}
    filled = [kind.filled(point.settings, experiment.test) for point in experiment.points]
    names = [point.swept.get("model") for point in experiment.points]
    found = kind.describe(filled, sentences)
    entries = [(h, text) for h, text in found.items() if h not in ("Model", "Training", "Test")]
    for name in dict.fromkeys(names):
        own = kind.describe(
            [each for each, n in zip(filled, names, strict=True) if n == name], sentences
        )
        entries += [(f"{h}: {name}" if name else h, own[h]) for h in ("Model", "Training")]
    if filled[0]["tasks"]["scored_on"] == "validation":
        found["Test"] += " These are validation tasks, for choosing settings, and not the test's."
    entries.append(("Test", found["Test"]))
    for shift in experiment.test.shifts:
        texts = []
        for point, trained in zip(experiment.points, filled, strict=True):
            tested = kind.filled(point.problems[shift], experiment.test)
            changes = [
                c
                for key in kind.problem.model_fields
                for c in _changes(key, trained[key], tested[key], sentences)
            ]
            texts.append("; ".join(changes) or "no change")
        entries.append(
            (f"Shift {Words().value('shift', shift)}", f"At test time only: {either(texts)}.")
        )
    return entries


def _changes(
    column: str, trained: Settings, tested: Settings, templates: Mapping[str, str]
) -> Iterator[str]:
    if name_of(trained) != name_of(tested):
        yield f"for the {column.rpartition('_')[2]}, {in_words([tested], templates)}"
        return
    for key, value in tested.items():
        was = trained.get(key)
        is_section = isinstance(value, dict) and value.keys() not in ({"low", "high"}, {"mix"})
        if is_section and isinstance(was, dict):
            yield from _changes(f"{column}_{key}", was, value, templates)
        elif key == "parts" and value != was and name_of(tested) == "mix":
            yield in_words([tested], templates)
        elif value != was:
            now, before = (value_in_words(key, each) for each in (value, was))
            yield f"{Words().short(f'{column}_{key}')} = {now} in place of {before}"
