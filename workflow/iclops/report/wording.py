"""What methods, metrics and settings are called in figures, tables and the report."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from iclops.report.glossary import METHODS, METRICS, SCALES
from iclops.report.numbers import number
from iclops.report.settings import Condition

_LABELS = {name: each.label for name, each in METRICS.items() if each.label}
_LABELS["least_tested_length"] = "Least tested m, by relative error"  # a column of one table
# For each column: its name on an axis, and its short name in a legend.
_SETTINGS = {
    "train_tasks": ("Training tasks N", "N"),
    "train_prompt_length": ("Training prompt length n", "n"),
    "test_prompt_length": ("Test prompt length m", "m"),
    "step": ("Training step", "step"),
    "tasks_scored": ("Test tasks", "test tasks"),
    "horizon": ("Steps ahead", "steps ahead"),
    "train_rate": ("Learning rate η", "η"),
    "train_steps": ("Training steps", "steps"),
    "train_batch": ("Batch size", "batch"),
    "train_penalty": ("Penalty λ", "λ"),
    "train_validation": ("Validation share", "validation"),
    "tasks_dim": ("Dimension d", "d"),
    "tasks_intrinsic_dim": ("Intrinsic dimension k", "k"),
    "tasks_latent_dim": ("Latent dimension d", "d"),
    "tasks_space_dim": ("Unknowns d", "d"),
    "tasks_space_refine": ("Mesh refinements", "refinements"),
    "tasks_low": ("Least eigenvalue", "least eigenvalue"),
    "tasks_high": ("Greatest eigenvalue", "greatest eigenvalue"),
    "covariates_rho": ("Correlation ρ", "ρ"),
    "covariates_label_noise": ("Label noise σ", "σ"),
    "model_normalize": ("Normalised", "normalised"),
}
_SYMBOLS = {"alpha": "α", "beta": "β", "rho": "ρ", "label_noise": "σ"}
_OWNERS = {"diffusion": "a", "potential": "V", "covariates": "the covariates"}
_VALUES = {
    "none": "In domain",
    "held_out": "Held out",
    "all": "All",
    "lbfgs": "L-BFGS",
    "adam": "Adam",
    "muon": "Muon",
    "sgd": "plain SGD",
    "one_layer": "one layer",
    "full_layer": "full layer",
    "learned_prior": "learned prior",
    "cross_attention": "cross-attention",
    "linear_attention": "linear attention",
    "two_sided": "two-sided",
    "fno": "FNO",
}
_STARTS = {"small": "(I/10, I/10)", "identity": "(I, I)", "diagonal": "(K, K⁻¹)"}
_SELF_EXPLAINING = (
    "experiment",
    "method",
    "shift",
    "model",
    "model_architecture",
    "train_optimiser",
)


@dataclass(frozen=True)
class Words:
    labels: Mapping[str, str] = field(default_factory=dict)
    """The user's own words, which take the place of the built-in ones."""

    def metric(self, name: str, norm: str = "l2", scaled: bool = True) -> str:
        text = self.labels.get(name) or _LABELS.get(name) or _capitalised(name.replace("_", " "))
        if norm == "h1" and name not in self.labels and name in ("relative_error", "relative_mse"):
            text += " in H¹"
        return f"{SCALES[name]} × {text}" if scaled and name in SCALES else text

    def column(self, name: str) -> str:
        if name in self.labels or name in _LABELS:
            return self.metric(name)
        if name.startswith("shift_"):
            return f"{self.column(name.removeprefix('shift_'))} at test time"
        return _SETTINGS[name][0] if name in _SETTINGS else _capitalised(self.short(name))

    def short(self, name: str) -> str:
        """A column as it stands before an equals sign."""
        if name in self.labels:
            return self.labels[name]
        if (name := name.removeprefix("shift_")) in _SETTINGS:
            return _SETTINGS[name][1]
        parts = [_SYMBOLS.get(part, part) for part in name.split("_")]
        if parts[0] in ("tasks", "model", "train") and parts[1:]:
            parts = parts[1:]
        if parts[0] in _OWNERS and parts[1:]:
            return f"{' '.join(parts[1:])} of {_OWNERS[parts[0]]}"
        return {"group": "class"}.get(name, " ".join(parts))

    def value(self, column: str, value: Any) -> str:
        if isinstance(value, bool) or value in ("True", "False"):
            return "yes" if str(value) == "True" else "no"
        if isinstance(value, list | tuple):
            return " or ".join(self.value(column, each) for each in value)
        if not isinstance(value, str):
            return number(value, 6) if isinstance(value, int | float) else str(value)
        if column == "group":
            return "All" if value == "all" else value
        if value in self.labels:
            return self.labels[value]
        if column == "shift" and value not in ("none", "held_out"):
            for name, symbol in _SYMBOLS.items():
                value = value.replace(f"({name} = ", f"({symbol} = ").replace(
                    f" {name} = ", f" {symbol} = "
                )
            return re.sub(r"(?<== )-(?=\d)", "−", value)
        if value.startswith('{"') and column not in _SELF_EXPLAINING:  # a whole section is swept
            return ", ".join(self.setting(*pair) for pair in json.loads(value).items())
        known = {"method": METHODS, "train_start": _STARTS, "experiment": {}}.get(column, _VALUES)
        return known.get(value, value)

    def setting(self, column: str, value: Any) -> str:
        text = self.value(column, value)
        return text if column in _SELF_EXPLAINING else f"{self.short(column)} = {text}"


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:] if text[:1].isascii() and text else text


def condition_in_words(condition: Condition) -> str:
    """What a condition measures, to stand before its rule."""
    words = Words()

    def selection(columns: Mapping[str, Any]) -> str:
        return ", ".join(words.setting(*pair) for pair in columns.items())

    text = words.metric(condition.metric, scaled=False)
    text = text[0].lower() + text[1:] if text[1].islower() else text
    text = f"the {text} ({selection(condition.where)})" if condition.where else f"the {text}"
    if condition.over:
        text += f", over that of {selection(condition.over)},"
    if condition.statistic == "geometric_mean":
        return f"the geometric mean of {text}"
    if not condition.against:
        return text
    names = {"r2": "R²", "r2_of_mean": "R² of the mean", "argmin": "place of the least"}
    statistic = names.get(condition.statistic, condition.statistic)
    return f"the {statistic} of {text} against {words.short(condition.against)}"


def tallies(claims: Sequence[Mapping[str, Any]]) -> list[str]:
    """A line for the claims that a paper makes, and one for the study's own."""
    theirs, own = ([c for c in claims if bool(c["paper"]) == named] for named in (True, False))
    parts = {"The papers' claims": theirs, "This study's own claims" if theirs else "Claims": own}
    return [f"{title}: {_tally(part)}" for title, part in parts.items() if part]


def _tally(claims: Sequence[Mapping[str, Any]]) -> str:
    count = Counter(claim["verdict"] for claim in claims)
    holds, differs, open_ = (count[each] for each in ("holds", "differs", "inconclusive"))
    text = f"{holds} hold{'s' * (holds == 1)}, {differs} differ{'s' * (differs == 1)} "
    text += f"and {open_} {'is' if open_ == 1 else 'are'} inconclusive."
    if count["undefined"]:
        text += f" Undefined: {count['undefined']}."
    if uninformative := sum(bool(claim.get("uninformative")) for claim in claims):
        text += f" Uninformative, as true without training: {uninformative}."
    return text


def sweep_figure_name(column: str) -> str:
    """The name of the figure that has this swept column on its axis."""
    return f"by-{column.replace('_', '-')}"
