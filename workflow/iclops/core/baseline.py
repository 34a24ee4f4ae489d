"""The methods that a model is scored beside.

A built-in baseline is a subclass of `Baseline` in any module of `<kind>/baselines/`. Its docstring
is its definition in the report.
"""

from abc import abstractmethod
from typing import Any, ClassVar

from iclops.core.method import Method
from iclops.core.scoring import Predictor

STAGES = {"transformer": "weights", "untrained": "start"}
"""The section of a model's file that holds the weights of each of these two methods."""


class Baseline(Method):
    name: ClassVar[str]
    """Its name in configs and in the column `method`."""
    label: ClassVar[str]
    """Its name in figures and tables."""
    rank: ClassVar[int] = 50
    """Tables and legends list the baselines by this number."""
    default: ClassVar[bool] = False
    """Whether it is scored, wherever it suits, although `test.baselines` does not name it."""
    follows_training: ClassVar[bool] = False
    """Whether it is fitted to each model's own training tasks, where a sweep makes those differ."""
    reads_model: ClassVar[bool] = False
    """Whether it is made from each trained model."""
    is_within_model: ClassVar[bool] = False
    """Whether it is a solver that a model contains. Claims are then judged for it too."""
    retrains: ClassVar[dict[str, Any]] = {}
    """If it has any, each model is trained once more with these settings, for this baseline."""
    extra: ClassVar[tuple[str, str] | None] = None
    """A package that it needs, and the extra of iclops that has it."""

    def suits(self, point: Any, test: Any) -> bool:
        """Whether it can be scored at this point of a sweep, under the experiment's `test`."""
        return True

    def is_default(self, point: Any) -> bool:
        return self.default

    @abstractmethod
    def fit(self, training: Any) -> Predictor:
        """It is called once, and its predictor answers every shift and prompt length."""
