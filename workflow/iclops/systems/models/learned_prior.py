from typing import Any

from iclops.systems.model import SystemArchitecture


class LearnedPrior(SystemArchitecture):
    """A Bayesian linear estimator for [few pairs](few-examples.md). It is not a transformer, and
    it chooses its own settings."""

    def training_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        return {"validation": 0.2, "prompt_length": {"mix": [1, 4, 16]}}
