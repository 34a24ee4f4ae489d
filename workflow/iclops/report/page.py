"""The study's report: one page that needs no network and no other file."""

from base64 import b64encode
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined

from iclops import __version__
from iclops.report.exports import measurement


class Gaps(NamedTuple):
    """The names of the experiments that a report lacks, or shows as an earlier run left them."""

    failed: list[str]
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
    environment.filters["measurement"] = measurement
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    return template.render(
        study=study,
        claims=claims,
        verdicts=Counter(claim["verdict"] for claim in claims),
        experiments=experiments,
        overlays=overlays,
        gaps=gaps,
        version=__version__,
    )
