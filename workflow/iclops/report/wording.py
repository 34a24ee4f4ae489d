"""What methods, metrics and settings are called in figures, tables and the report."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from iclops.report.numbers import number
from iclops.report.settings import Condition

RESERVED_METHODS = {
    "transformer": "Trained model",
    "untrained": "Untrained model",
    "oracle": "Oracle",
    "least_squares": "Least squares",
    "ridge": "Ridge",
    "gaussian_plugin": "Gaussian plug-in",
    "entropic": "Entropic map",
    "nearest_neighbour": "Nearest neighbour",
    "resample": "Resampling",
    "no_prompt": "No prompt",
    "floor": "Real samples",
    "no_prompt+min_norm": "Mean + least-norm fit",
    "no_prompt+ridge": "Mean + ridge",
    "transformer+chosen_pairs": "Trained model, chosen pairs",
}
"""No user's baseline may have these names. One with a plus cannot be a function's anyway."""
OPERATOR_METHODS = {
    "last_frame": "Last frame",
    "nearest_pair": "Nearest pair",
    "kernel_ridge": "Kernel ridge",
    "known_form": "Fit of the known form",
}
"""In the other kinds of experiment, a user's baseline may have one of these names."""
METHODS = RESERVED_METHODS | OPERATOR_METHODS

PAPERS = {
    "linear-systems": "In-Context Learning of Linear Systems",
    "optimal-transport": "In-Context Operator Learning on the Space of Probability Measures",
}

METRICS = {
    "relative_error": "Relative error",
    "relative_l1": "Relative L¹ error",
    "relative_mse": "Relative squared error",
    "floor_mse": "Error floor",
    "worst_mse": "Worst task's squared error",
    "worst_floor_mse": "Worst task's error floor",
    "sampled_mse": "Sampled squared error",
    "prompt_mse": "Squared error above the floor",
    "excess_mse": "Excess squared error",
    "reference_mse": "Squared error from the reference",
    "discretisation_mse": "Squared discretisation error",
    "basis_error": "Error of the basis alone",
    "full_error": "Error on the whole mesh",
    "cell_peclet": "Cell Péclet number",
    "covariance_distance": "Covariance shift ‖Σ − Σ′‖",
    "block_ratio_p": "‖P₂₁‖ / ‖P₂₂‖",
    "block_ratio_q": "‖Q₂₁‖ / ‖Q₁₁‖",
    "least_tested_length": "Least tested m, by relative error",
    "break_even_length": "Exact m, by squared error",
    "coverage": "Coverage of the 90% bound",
    "error_bound": "Mean 90% bound",
    "warned": "Share of prompts warned of",
    "prior_on_matrix": "Prior on A",
    "l2_uvp": "L²-UVP (%)",
    "mmd2": "MMD²",
    "mmd2_pooled": "MMD² (pooled bandwidth)",
    "c2st": "Two-sample accuracy",
    "seconds": "Seconds a task",
}
"""Any other metric is called by its name, as a word."""
SCALES = {"mmd2": 100, "mmd2_pooled": 100}
"""Figures and tables show these metrics multiplied. Claims do not."""

# For each column: its name on an axis, and its short name in a legend.
_SETTINGS = {
    "train_tasks": ("Training tasks N", "N"),
    "train_prompt_length": ("Training prompt length n", "n"),
    "test_prompt_length": ("Test prompt length m", "m"),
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
    "one_layer": "one layer",
    "full_layer": "full layer",
    "learned_prior": "learned prior",
    "cross_attention": "cross-attention",
    "linear_attention": "linear attention",
    "two_sided": "two-sided",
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
        text = self.labels.get(name) or METRICS.get(name) or _capitalised(name.replace("_", " "))
        if norm == "h1" and name not in self.labels and name in ("relative_error", "relative_mse"):
            text += " in H¹"
        return f"{SCALES[name]} × {text}" if scaled and name in SCALES else text

    def column(self, name: str) -> str:
        if name in self.labels or name in METRICS:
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
    statistic = {"slope": "slope", "r2": "R²", "argmin": "place of the least"}[condition.statistic]
    return f"the {statistic} of {text} against {words.short(condition.against)}"


def tally(claims: Sequence[Mapping[str, Any]]) -> str:
    count = Counter(claim["verdict"] for claim in claims)
    text = f"{count['holds']} hold, {count['differs']} differ "
    text += f"and {count['inconclusive']} are inconclusive."
    if count["undefined"]:
        text += f" Undefined: {count['undefined']}."
    if uninformative := sum(bool(claim.get("uninformative")) for claim in claims):
        text += f" Uninformative, as true of the untrained model: {uninformative}."
    return text


def sweep_figure_name(column: str) -> str:
    """The name of the figure that has this swept column on its axis."""
    return f"by-{column.replace('_', '-')}"
