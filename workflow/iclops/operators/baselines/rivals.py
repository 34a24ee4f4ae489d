"""Strong other ways to use a prompt. Each is slow or needs an extra, so none is a default."""

from functools import cache
from typing import Any

import numpy as np

from iclops.core.baseline import Baseline
from iclops.core.scoring import Predictor
from iclops.operators.batch import Batch
from iclops.operators.dmd import dmd
from iclops.operators.layout import Ends, Layout, channels_first, channels_last, equation_fault
from iclops.operators.resampling import on_grid
from iclops.operators.test_set import Answers, Protocol, Trial
from iclops.operators.training_set import TrainingSet, forecasts

_TUNING_TASKS, _TUNING_STEPS = 4, 3
_RATES = 3e-5, 3e-4, 3e-3


class Dmd(Baseline):
    """Dynamic mode decomposition of the prompt, by PyDMD. Each prompt takes the rank, or on
    a periodic grid the circulant form, that best forecasts its own last frame."""

    name, label, rank, extra = "dmd", "DMD", 60, ("pydmd", "rivals")

    def suits(self, point: Any, test: Any) -> bool:
        return point.tasks.layout.evolves

    def fit(self, training: TrainingSet) -> Predictor:
        def answer(trial: Trial) -> Answers:
            (batch, back), found = on_grid(trial.questions), []
            for task in np.concatenate([batch.inputs[:, :1], batch.outputs, batch.query], axis=1):
                given = channels_first(task, len(batch.layout.grid))
                spread = given.std((0, *range(2, given.ndim)), np.float64, keepdims=True)
                spread = np.where(spread > 0, spread, 1)
                *frames, start = given / spread
                anew = None if np.array_equal(start, frames[-1]) else start
                future = spread * dmd(np.array(frames), batch.steps, anew, batch.layout.periodic)
                found.append(channels_last(future, batch.layout.output_shape))
            return Answers(back(np.array(found)))

        return Predictor(answer)


class EquationFit(Baseline):
    """An equation is fitted to each prompt through a solver, from a library of terms. Its prior is
    learned from four training tasks."""

    name, label, rank = "equation", "Equation fit", 70

    def suits(self, point: Any, test: Any) -> bool:
        return not any(equation_fault(part.layout) for part in point.tasks._parts.values())

    def fit(self, training: TrainingSet) -> Predictor:
        from iclops.operators.forecasting.forecaster import Forecaster
        from iclops.operators.forecasting.learning import learned_prior

        def ends_of(layout: Layout) -> tuple[Ends, ...]:
            return ("periodic" if layout.periodic else "auto",) * len(layout.grid)

        @cache
        def forecaster(name: str) -> Forecaster:
            tasks, layout, *_ = training.parts[name]
            assert tasks.frames is not None
            chosen = [channels_first(u, len(layout.grid)) for u in tasks.frames[:_TUNING_TASKS]]
            return Forecaster(learned_prior(chosen, min(5, tasks.pairs), ends_of(layout)))

        def answer(trial: Trial) -> Answers | None:
            if equation_fault(layout := trial.questions.layout):
                return None
            own = forecaster(training.name_of_part_like(trial))
            return Answers(forecasts(own, ends_of(layout), trial.questions).prediction)

        return Predictor(answer)


class FineTunedOnPrompt(Baseline):
    """The trained network after 16 further steps of Adam on each prompt's own pairs. The rate is
    chosen on training tasks, for each prompt length."""

    name, label, rank, reads_model = "fine_tuned", "Fine-tuned on the prompt", 5, True

    def suits(self, point: Any, test: Any) -> bool:
        return not point.model._fits_equations

    def fit(self, training: TrainingSet) -> Predictor:
        from iclops.operators.fine_tuning import fine_tuned

        model = training.model()
        network = model.network()

        def predict(batch: Batch, rate: float) -> np.ndarray:
            found = []
            for task in (batch.of_tasks(slice(n, n + 1)) for n in range(len(batch.query))):
                tuned = fine_tuned(model, network, task, rate)
                found.append(model.applied(tuned, training.average_views)(task))
            return np.concatenate(found)

        @cache
        def best_rate(name: str, length: int) -> float:
            part = training.parts[name]
            length, numbers = min(length, part.tasks.pairs - 1), np.arange(len(part.tasks))
            protocol = Protocol(length, min(_TUNING_STEPS, part.tasks.pairs - length))
            batch = protocol.questions(part, numbers[:_TUNING_TASKS], length)
            errors = [np.abs(predict(batch, rate) - batch.truth).mean() for rate in _RATES]
            return _RATES[np.nan_to_num(errors, nan=np.inf).argmin()]

        def answer(trial: Trial) -> Answers:
            rate = best_rate(training.name_of_part_like(trial), trial.questions.pairs)
            return Answers(predict(trial.questions, rate))

        return Predictor(answer)
