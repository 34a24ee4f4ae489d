"""The config keys of a systems experiment, and the shifts that it allows."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from iclops.core.settings import Settings, TaskCount, refuse
from iclops.operators.model import OperatorModel
from iclops.pipeline.config.problems import ConfigProblem
from iclops.pipeline.config.schema import (
    Lengths,
    Listed,
    OwnBaseline,
    Section,
    Shift,
    distinct_functions,
)
from iclops.pipeline.config.sweeps import shifted
from iclops.systems.covariance import AnyCovariates
from iclops.systems.families._pde import Pde
from iclops.systems.families.file import File
from iclops.systems.family import AnySystems, Systems
from iclops.systems.model import AnySystemArchitecture, SystemModel, SystemTraining
from iclops.systems.models.learned_prior import LearnedPrior

_FEW_PAIRS = (1, 2, 4, 8, 16, 64)
_MOST_CHOSEN = 32
_PAIR_LENGTHS = (2, 4, 8, 16, 32)
_PAIR_TRAINING = {
    "optimiser": "muon", "steps": 2000, "rate": 3e-3, "prompt_length": {"mix": _PAIR_LENGTHS},
}  # fmt: skip
"""The defaults for a model that reads explicit pairs."""
_MOST_EXPLICIT_PAIRS = 4096
_TOO_LONG = f"a model that reads explicit pairs takes at most {_MOST_EXPLICIT_PAIRS:,}"


class SystemsTest(Settings):
    """The `test` of a systems experiment."""

    tasks: TaskCount = 1000
    """The number of test tasks. With a learned prior and more than d = 256 unknowns, the default is
    2²⁶ / d²."""
    prompt_length: Lengths = (1000, 4000, 16000)
    """The numbers m of pairs in a test prompt. Each is scored. For a learned prior the default is
    1, 2, 4, 8, 16 and 64, and for the architecture `transformer` it is 2, 4, 8, 16 and 32."""
    shifts: dict[str, Shift] = {}
    """Tests on other distributions than in training. Each key is the name of one shift."""
    baselines: Annotated[tuple[OwnBaseline, ...], Listed, AfterValidator(distinct_functions)] = ()
    """Your own methods to score beside the model, each as `file.py:function`."""
    reference_refinements: Annotated[int, Field(ge=1, le=6)] | None = None
    """For `basis: p1`: errors are also measured against the solution on a mesh that is refined this
    many more times."""
    candidates: Annotated[int, Field(ge=2, le=100)] | None = None
    """If this is set, a learned prior is also scored on [pairs that it
    chooses](few-examples.md#the-next-pair). It picks each pair from this many random right-hand
    sides."""


class SystemsProblem(Settings):
    tasks: AnySystems
    covariates: AnyCovariates

    @field_validator("covariates")
    @classmethod
    def _suit_tasks(cls, covariates: Any, info: ValidationInfo) -> Any:
        if "tasks" in info.data:
            covariates.check_suits(info.data["tasks"])
        return covariates


class SystemsPoint(SystemsProblem):
    """One point of a sweep."""

    model: AnySystemArchitecture
    train: SystemTraining

    @field_validator("train", mode="before")
    @classmethod
    def _suit_model(cls, given: Section, info: ValidationInfo) -> Section:
        if (model := info.data.get("model")) is None:
            return given
        network = isinstance(model, SystemModel | OperatorModel)
        idle = ["start", "start_scale"] if network else ["batch", "validation"]
        if isinstance(model, LearnedPrior):
            idle = ["optimiser", "steps", "rate", "batch", "start", "start_scale"]
        for key in idle:
            if key in given:
                refuse((key, f"does not apply to the architecture {model.architecture}"))
        unsuited, suited = ("lbfgs", "adam or muon") if network else ("muon", "lbfgs or adam")
        if str(given.get("optimiser")).lower() == unsuited:
            refuse(("optimiser", f"the architecture {model.architecture} is trained by {suited}"))
        if isinstance(model, OperatorModel):
            return _PAIR_TRAINING | given
        return model.training_defaults(given) | given

    @model_validator(mode="after")
    def _can_train(self) -> Self:
        longest = self.train.prompt_length.longest
        if isinstance(self.model, OperatorModel) and longest > _MOST_EXPLICIT_PAIRS:
            refuse(("train", f"prompt_length is {longest:,}, and {_TOO_LONG}"))
        if isinstance(self.model, LearnedPrior):
            if not self.train.validation:
                refuse(
                    ("train", "learned_prior chooses its settings on a validation share above 0")
                )
            if min(self.train.tasks, self.tasks.distinct_training_tasks() or 2) < 2:
                refuse(("train", "learned_prior needs two different tasks besides the test's"))
        return self


def suited_test(test: SystemsTest, points: list[SystemsPoint]) -> SystemsTest:
    """Models of few pairs are tested on short prompts, and large tasks in fewer numbers."""
    if any(isinstance(point.model, OperatorModel) for point in points):
        if "prompt_length" not in test.model_fields_set:
            test = test.model_copy(update={"prompt_length": _PAIR_LENGTHS})
        if max(test.prompt_length) > _MOST_EXPLICIT_PAIRS:
            raise ConfigProblem((("prompt_length",), _TOO_LONG))
    priors = [point for point in points if isinstance(point.model, LearnedPrior)]
    if not priors:
        if test.candidates:
            raise ConfigProblem((("candidates",), "only the architecture learned_prior chooses"))
        return test
    sizes = [point.tasks.size for point in priors]
    defaults = {
        "prompt_length": _FEW_PAIRS + (test.prompt_length if len(priors) < len(points) else ()),
        "tasks": min(test.tasks, 2**26 // max(sizes) ** 2),
    }
    test = test.model_copy(
        update={key: value for key, value in defaults.items() if key not in test.model_fields_set}
    )
    if test.candidates and not chosen_lengths(test, min(sizes)):
        message = f"needs a prompt_length of at most {_MOST_CHOSEN}, and below d = {min(sizes)}"
        raise ConfigProblem((("candidates",), message))
    return test


def chosen_lengths(test: SystemsTest, size: int) -> list[int]:
    """The lengths at which a learned prior is scored on pairs of its own choice."""
    return [m for m in test.prompt_length if test.candidates and m < min(size, _MOST_CHOSEN + 1)]


def filled(point: SystemsProblem, test: SystemsTest) -> dict[str, Any]:
    sections = point.model_dump(mode="json") | {"test": test.model_dump(mode="json")}
    if isinstance(point.tasks, Pde):
        space = point.tasks.space
        # On the interval, `dim` counts the interior nodes whatever is fixed.
        size = space.asked_size if space.mesh == "interval" else point.tasks.size
        sections["tasks"]["space"] |= {"dim": size, "refine": space.refinements}
    return sections


def shifted_problem(point: SystemsPoint, shift: Shift) -> SystemsProblem:
    changes = shift.model_dump(exclude_defaults=True)
    if "rho" in shift.covariates and point.covariates.family == "white":
        if isinstance(point.tasks, Pde) and "family" not in shift.covariates:
            message = "a PDE's white noise has no rho; train on equicorrelated covariates"
            raise ConfigProblem((("covariates", "rho"), message))
        changes["covariates"].setdefault("family", "equicorrelated")
    problem = shifted(SystemsProblem, point, changes)
    if mismatch := _mismatch(point.tasks, problem.tasks):
        raise ConfigProblem((("tasks",), mismatch))
    return problem


def _mismatch(trained: Systems, tested: Systems) -> str | None:
    """Why a model of the first tasks cannot be scored on the second, if it cannot."""
    if tested.size != trained.size:
        return f"{tested.size} unknowns, but the model trains on {trained.size}"
    if isinstance(trained, Pde) and isinstance(tested, Pde):
        return _other_space(trained, tested)
    if isinstance(trained, Pde) or isinstance(tested, Pde):
        return "a shift cannot pass between matrices and a PDE"
    if isinstance(trained, File) and isinstance(tested, File):
        if tested.test_share > trained.test_share:
            return "a larger test_share would test on training matrices"
        if tested.test_share != trained.test_share and trained.scored_on == "validation":
            return "another test_share would validate on test matrices"
    return None


def _other_space(trained: Pde, tested: Pde) -> str | None:
    if trained.space.mesh != tested.space.mesh:
        return "a shift must keep the mesh"
    if trained.components != tested.components:
        return "a shift must keep the unknown a scalar, or a vector"
    if trained.space != tested.space:
        if trained.components > 1 or trained.boundaries or tested.boundaries:
            return "a shift may change `space` only for a scalar, and without `boundaries`"
    elif (trained.boundaries or tested.boundaries) and not np.array_equal(
        trained.elements.free_nodes, tested.elements.free_nodes
    ):
        return "a shift must keep the Dirichlet boundaries, since they decide the unknowns"
    return None
