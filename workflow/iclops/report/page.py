"""The study's report: one page that needs no network and no other file."""

from base64 import b64encode
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined

from iclops import __version__
from iclops.report.glossary import METHODS
from iclops.report.numbers import measurement, number, typeset
from iclops.report.papers import overview, title_of
from iclops.report.wording import Words, tallies


class Gaps(NamedTuple):
    """The names of the experiments that a report lacks, or shows as an earlier run left them."""

    outdated: list[str]
    not_run: list[str]


def render(
    study: str,
    claims: list[dict[str, Any]],
    experiments: list[dict[str, Any]],
    overlays: list[dict[str, Any]],
    gaps: Gaps,
) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["embedded"] = lambda path: b64encode(path.read_bytes()).decode()
    environment.filters |= {"number": number, "typeset": typeset, "title_of": title_of}
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    return template.render(
        study=study,
        claims=claims,
        tallies=tallies(claims),
        papers=list(overview(claims)),
        measurement=measurement,
        terms=_terms,
        experiments=experiments,
        overlays=overlays,
        gaps=gaps,
        version=__version__,
    )


def _terms(experiment: dict[str, Any]) -> list[tuple[str, str, str]]:
    """For each method and metric that an experiment has: its words, its name and its definition."""
    words, names = Words(experiment.get("labels", {})), experiment.get("names", [])
    return [
        (
            words.value("method", name) if name in METHODS else words.metric(name, scaled=False),
            name,
            text,
        )
        for name, text in experiment.get("terms", {}).items()
        if name in names
    ]
