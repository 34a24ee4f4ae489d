"""The step `evaluate` of any kind. It scores only the methods whose scores are not stored yet."""

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from iclops.core import catalogue
from iclops.core.artefacts import SCORES
from iclops.core.baseline import STAGES
from iclops.core.errors import IclopsError
from iclops.core.fingerprint import digest
from iclops.core.job import Job
from iclops.core.metric import own_metric
from iclops.core.own_code import is_own, own_attribute, own_object
from iclops.core.scores import Score
from iclops.core.scoring import Predictor, TestSet, score
from iclops.core.settings import Settings
from iclops.core.weights import snapshot_stage

log = logging.getLogger(__name__)

_COLUMNS = pa.schema(
    [
        *((name, pa.string()) for name in ("shift", "method", "metric", "group")),
        *((name, pa.int64()) for name in ("prompt_length", "horizon", "step")),
        *((name, pa.float64()) for name in ("value", "stderr")),
    ]
)


class Part(NamedTuple):
    """One method's share of an evaluation, which is cached by itself."""

    method: str
    """`transformer`, `untrained`, a built-in baseline, or `file.py:function`."""
    models: list[int]
    """The models beside which it stands."""
    key: str
    inputs: list[str]
    """The job's inputs that its key covers."""
    source: int
    """The model to whose training tasks it is fitted."""
    step: int = 0
    """For a snapshot of the trained model: the step that it is from."""


class Scoring(Settings):
    """What an evaluation scores, in any kind."""

    kind: str
    parts: list[Part]
    metrics: list[str]
    lengths: tuple[int, ...]


def evaluate(
    job: Job,
    scoring: Scoring,
    training: Callable[[int], Any],
    tests: Iterable[tuple[str, TestSet]],
    norm: str = "l2",
) -> None:
    """`training` gives what methods are fitted to, for a model's number. `tests` go by shift."""
    files = [_file(job, part) for part in scoring.parts]
    new = {f: part for f, part in zip(files, scoring.parts, strict=True) if not job.reuse(f.name)}
    names = [own_attribute(part.method) for part in new.values()]
    log.info("scoring %s", ", ".join(dict.fromkeys(names)) or "nothing anew")
    predictors = [
        (name, _predictor(scoring.kind, part, training(part.source)))
        for name, part in zip(names, new.values(), strict=True)
    ]
    known = catalogue.metrics(scoring.kind)
    metrics = [own_metric(name) if is_own(name) else known[name][0] for name in scoring.metrics]

    rows: dict[Path, list[dict[str, Any]]] = {file: [] for file in new}
    facts = []
    for shift, test in tests:
        found = score(predictors, test, scoring.lengths if new else (), metrics, shift)
        for (file, part), name, scores in zip(new.items(), names, found, strict=True):
            rows[file] += [row | {"step": part.step or None} for row in _rows(shift, name, scores)]
        facts += _rows(shift, "transformer", test.facts())
    for file, each in rows.items():
        parquet.write_table(pa.Table.from_pylist(each, _COLUMNS), file)
    _gather(job, scoring.parts, files, pa.Table.from_pylist(facts, _COLUMNS), norm)


def _file(job: Job, part: Part) -> Path:
    """A training that is repeated may give other weights, so the inputs' contents count too."""
    return job.out / f"{digest(repr([part.key, *map(job.contents.get, part.inputs)]))}.parquet"


def _predictor(kind: str, part: Part, training: Any) -> Predictor:
    if is_own(name := part.method):
        return training.predictor_of(own_object(name), name)
    if name in STAGES:  # the model's own step has fitted it already
        stage = snapshot_stage(part.step) if part.step else STAGES[name]
        return training.stored_predictor("model", stage)
    if not isinstance(fitted := catalogue.baselines(kind)[name]().fit(training), Predictor):
        raise IclopsError(f"{name}: fit must return a Predictor, as training.predictor_of does")
    return fitted


def _rows(shift: str, method: str, scores: Iterable[Score]) -> list[dict[str, Any]]:
    rows = []
    for each in scores:
        if np.isnan([each.estimate.value, each.estimate.stderr or 0]).any():
            raise IclopsError(f"{each.metric} of {method} is undefined on '{shift}'")
        named = {"shift": shift, "method": each.method or method}
        rows.append(each._asdict() | each.estimate._asdict() | named)
    return rows


def _gather(job: Job, parts: Sequence[Part], files: list[Path], facts: pa.Table, norm: str) -> None:
    """Write all scores as one table, with each method's rows once for each of its models."""
    models = sorted({model for part in parts for model in part.models})
    owned = [(parquet.ParquetFile(f).read(), p.models) for f, p in zip(files, parts, strict=True)]
    whole = pa.concat_tables(
        table.append_column("model", pa.repeat(model, len(table)))
        for table, owners in [*owned, (facts, models)]
        for model in owners
    )
    parquet.write_table(whole.append_column("norm", pa.repeat(norm, len(whole))), job.out / SCORES)
