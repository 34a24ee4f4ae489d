"""A family is a distribution of tasks, such as random matrices or the classes of a data set."""

from abc import abstractmethod
from typing import Any, ClassVar

from iclops.core.components import Component


class Family(Component):
    """The `tasks` of an experiment. Each kind has a subclass, which says what a task is."""

    tag: ClassVar[str] = "family"

    @abstractmethod
    def tasks(self, split: str, seed: int, *sizes: Any, **options: Any) -> Any:
        """The tasks of the split `train`, `validation` or `test`, in the kind's own form."""

    def shift_fault(self, tested: Any) -> str | None:
        """Why a model of these tasks cannot be scored on the `tested` family, if it cannot."""
        return None
