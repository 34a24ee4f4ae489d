from typing import Any

from iclops.systems.model import SystemArchitecture


class LearnedPrior(SystemArchitecture):
    """A Bayesian linear estimator for [prompts with few pairs](few-examples.md).

    It is not a transformer. It learns a prior from the training tasks, and chooses its own
    settings.
    """

    def training_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        return {"validation": 0.2, "prompt_length": {"mix": [1, 4, 16]}}
