"""Training and scoring in 2-D: the sliding transformer beside the one that reads pairs."""

import json
import subprocess
import sys
from collections.abc import Iterator
from math import nan
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

import iclops
from benchmarks.timing import Row, timed
from iclops.core.memory import peak_mb
from iclops.operators.family import Operators
from iclops.operators.model import OperatorModel
from iclops.operators.settings import OperatorTraining, Part, TrainingTasks
from iclops.operators.training import train_operator
from iclops.training.loop import Session
from iclops.training.networks import mixed_precision

_STEPS = 500
_FLOW = {"family": "vorticity", "tracer": True, "scored_on": "validation"}


def _study(model: dict[str, Any], **test: Any) -> tuple[dict[str, list[float]], str]:
    """The CPU seconds of each rule's steps, and the model's errors in words."""
    experiment = {"name": "flow", "kind": "operators", "tasks": _FLOW, "model": model}
    experiment["train"] = {"tasks": 200, "steps": _STEPS}
    experiment["test"] = {"tasks": 70, "rollout": 10, "metrics": "vrmse", **test}
    with TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(json.dumps({"experiments": [experiment]}))
        command = [sys.executable, "-m", "iclops", "run", "study.yaml", "--cores", "1"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        seconds = {
            rule: [
                json.loads(file.read_text())["seconds"]
                for file in Path(folder).glob(f"results/store/{rule}/*/manifest.json")
            ]
            for rule in ("train", "evaluate")
        }
        rows = iclops.results(Path(folder, "results/study")).query(
            "method == 'transformer' and metric == 'vrmse' and group == 'all' "
            "and test_prompt_length == 5 and horizon in (1, 10)"
        )
    return seconds, " / ".join(f"{value:.3g}" for value in rows.value)


def _operations() -> float:
    """Those of a step's products of matrices, which are nearly all of its arithmetic."""
    family, steps = Operators.resolve(_FLOW), 8
    layout, settings = family.layout, OperatorTraining(steps=steps)
    part = Part(family.tasks("train", 0, 2, settings.pairs), layout)
    training = TrainingTasks([part], layout, settings, 0, None)  # type: ignore[arg-type]
    with FlopCounterMode(display=False) as counter:
        train_operator(OperatorModel.resolve({"slides": True}), training, Session())
    return counter.get_total_flops() / steps


def _peak() -> tuple[float, float]:
    """Operations a second in a product of large matrices: in float32, and as training computes."""
    matrix = torch.randn(1024, 1024)
    single = timed(lambda: matrix @ matrix)
    with mixed_precision(torch.device("cpu"), on_cpu=True):
        narrow = matrix.to((matrix @ matrix).dtype)
    return 2 * 1024**3 / single, 2 * 1024**3 / timed(lambda: narrow @ narrow)


def run() -> Iterator[Row]:
    torch.set_num_threads(1)
    alone = {"prompt_length": 5, "without": "no_prompt"}
    (ours, errors), (theirs, others) = (_study({"slides": s}, **alone) for s in (True, False))
    step, other = (each["train"][0] / _STEPS for each in (ours, theirs))
    note = f"VRMSE 1 / 10 steps ahead: {errors}, against {others}"
    yield Row("fields: a training step", "slides: false", step, other, peak_mb(), note)
    rate, (single, narrow) = _operations() / step, _peak()
    note = (
        f"{rate / 1e9:.0f} GFLOP/s: {rate / single:.0%} of the peak in float32, and "
        f"{rate / narrow:.0%} of that in the step's own precision"
    )
    yield Row("fields: a step's arithmetic", "", step, nan, peak_mb(), note)
    for name, seconds in (("one length", ours), ("the default test", _study({})[0])):
        scoring, training = (sum(seconds[rule]) for rule in ("evaluate", "train"))
        yield Row(f"fields: scoring, {name}", "its training", scoring, training, peak_mb())
