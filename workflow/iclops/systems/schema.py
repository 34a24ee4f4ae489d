"""The config keys of a systems experiment, and the shifts that it allows."""

from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from iclops.config.schema import Lengths, Section, Shift, TestSection
from iclops.config.sweeps import shifted
from iclops.core.settings import Settings, TaskCount, refuse
from iclops.systems.covariance import AnyCovariates
from iclops.systems.families._pde import Pde
from iclops.systems.families.dynamics import Dynamics
from iclops.systems.family import AnySystems
from iclops.systems.model import AnySystemArchitecture, SystemArchitecture, SystemTraining
from iclops.systems.models.learned_prior import LearnedPrior
from iclops.systems.trials import MOST_CHOSEN, MOST_SOLVED

_MOST_SAMPLED = 2**25


class SystemsTest(TestSection):
    """The `test` of a systems experiment."""

    kind = "systems"

    tasks: TaskCount = 1000
    """The number of test tasks. With a learned prior and more than d = 256 unknowns, the default is
    2²⁶ / d². Tasks that are [solved on a whole mesh](pdes.md#large-meshes) are fewer by default."""
    prompt_length: Lengths = (1000, 4000, 16000)
    """The numbers m of pairs in a test prompt. Each is scored. For a learned prior the default is
    1, 2, 4, 8, 16 and 64, and for the architecture `transformer` it is 2, 4, 8, 16 and 32."""
    reference_refinements: Annotated[int, Field(ge=1, le=6)] | None = None
    """For `basis: p1`: errors are also measured against the solution on a mesh that is refined this
    many more times."""
    candidates: Annotated[int, Field(ge=2, le=100)] | None = None
    """If this is set, a learned prior is also scored on [pairs that it
    chooses](linear-systems.md). It picks each pair from this many random right-hand
    sides."""
    sensors: Annotated[int, Field(ge=1, le=1000)] | None = None
    """On a mesh: a prompt gives each solution only at [this many sensors](pdes.md),
    which lie at random nodes."""
    noise: Annotated[float, Field(ge=0, le=1)] = 0
    """The standard deviation of the sensors' noise, as a share of the root mean square of a
    prompt's readings. The model is not told of it."""
    pool: bool = False
    """Whether models are scored on [their own training tasks](conjectures.md) too,
    as the shift `pool`. It adds the baseline `pool_bayes`."""

    @property
    def labels(self) -> dict[str, str]:
        return {"none": "New tasks", "pool": "On the pool"} if self.pool else {}


class SystemsProblem(Settings):
    tasks: AnySystems
    covariates: AnyCovariates

    @field_validator("covariates", mode="before")
    @classmethod
    def _follow_tasks(cls, given: Any, info: ValidationInfo) -> Any:
        is_dynamic = isinstance(info.data.get("tasks"), Dynamics) and isinstance(given, dict)
        return {"family": "trajectory", "label_noise": 1} | given if is_dynamic else given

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
        named = f"the architecture {model.architecture}"
        for key in filter(given.__contains__, model.refused_keys):
            refuse((key, f"does not apply to {named}"))
        unsuited = {"lbfgs", "adam", "muon", "sgd"}.difference(model.optimisers)
        if str(given.get("optimiser")).lower() in unsuited:
            refuse(("optimiser", f"{named} is trained by {' or '.join(model.optimisers)}"))
        return model.training_defaults(given) | given

    @property
    def is_calibrating(self) -> bool:
        is_prior = isinstance(self.model, LearnedPrior)
        return is_prior and isinstance(self.tasks, Pde) and self.tasks.is_inferable

    @model_validator(mode="after")
    def _can_train(self) -> Self:
        if fault := self.model._fault(self.tasks):
            refuse(("model", fault))
        if (longest := self.train.prompt_length.longest) > self.model.most_pairs:
            refuse(("train", f"prompt_length is {longest:,}, and {_limit(self.model)}"))
        if fault := sampling_fault(self, longest):
            refuse((("train", "prompt_length"), fault))
        if self.train.start == "diagonal" and self.tasks._output_size != self.tasks.size:
            refuse((("train", "start"), "a diagonal start needs square maps"))
        if isinstance(self.model, LearnedPrior) and self.covariates._is_trajectory:
            refuse(("model", "learned_prior needs independent pairs, and these are a trajectory"))
        if isinstance(self.model, LearnedPrior) and not self.is_calibrating:
            if not self.train.validation:
                refuse(
                    ("train", "learned_prior chooses its settings on a validation share above 0")
                )
            if min(self.train.tasks, self.tasks.distinct_training_tasks() or 2) < 2:
                refuse(("train", "learned_prior needs two different tasks besides the test's"))
        return self


def sampling_fault(problem: SystemsProblem, length: int) -> str | None:
    most = _MOST_SAMPLED // max(problem.tasks.size, problem.tasks._output_size)
    if length > most and not problem.covariates._is_gaussian:
        return f"covariates that are not Gaussian are drawn pair by pair, up to {most:,} pairs"
    return None


def _limit(model: SystemArchitecture) -> str:
    return f"a model that reads explicit pairs takes at most {model.most_pairs:,}"


def unused(point: SystemsPoint) -> dict[tuple[str, str], str]:
    found = {}
    if point.train.optimiser == "lbfgs":
        found["train", "rate"] = "with L-BFGS, which finds its own step sizes"
    if point.train.start != "diagonal":
        found["train", "start_scale"] = "without `start: diagonal`"
    return found


def labels(points: list[SystemsPoint]) -> dict[str, str]:
    """Calibration trains nothing."""
    names = {"transformer": "Calibration", "untrained": "Untrained (least-norm fit)"}
    return names if all(point.is_calibrating for point in points) else {}


def suited_test(test: SystemsTest, points: list[SystemsPoint]) -> SystemsTest:
    """Each model is tested at the lengths that suit it, and a prior's large tasks are fewer."""
    models = [point.model for point in points]
    sizes = [point.tasks.size for point in points if isinstance(point.model, LearnedPrior)]
    strictest = min(models, key=lambda model: model.most_pairs)
    lengths = {length for model in models for length in model.test_lengths}
    if strictest.most_pairs < max(lengths):
        lengths = set(strictest.test_lengths)
    defaults: dict[str, Any] = {"prompt_length": tuple(sorted(lengths))}
    if sizes:
        defaults["tasks"] = min(test.tasks, 2**26 // max(sizes) ** 2)
    for point in points:
        if isinstance(tasks := point.tasks, Pde) and tasks.space.basis != "sine":
            slow = point.is_calibrating or tasks.space.basis == "eigen" or tasks.boundary_data
            most = max(4, 2**17 // (len(tasks.elements.free) + 1000)) if slow else test.tasks
            defaults["tasks"] = min(defaults.get("tasks", test.tasks), most)
    test = test.model_copy(
        update={key: value for key, value in defaults.items() if key not in test.model_fields_set}
    )
    if max(test.prompt_length) > strictest.most_pairs:
        refuse(("prompt_length", _limit(strictest)))
    if test.candidates and not sizes:
        refuse(("candidates", "only the architecture learned_prior chooses"))
    if test.candidates and min(test.prompt_length) >= min(*sizes, MOST_CHOSEN + 1):
        message = f"needs a prompt_length of at most {MOST_CHOSEN}, and below d = {min(sizes)}"
        refuse(("candidates", message))
    for point in points if test.candidates else ():
        tasks, is_prior = point.tasks, isinstance(point.model, LearnedPrior)
        is_whole = isinstance(tasks, Pde) and (tasks.space.basis == "eigen" or tasks.boundary_data)
        if is_prior and is_whole and not point.is_calibrating:
            refuse(("candidates", "here needs a form linear in its coefficients"))
    _check_sensors(test, points)
    for point in points if test.pool else ():
        if isinstance(point.tasks, Pde) and point.tasks.space.basis != "sine":
            refuse(("pool", "needs matrices, or a PDE in sines"))
        if point.train.validation:
            message = "does not go with train.validation, or with a learned prior, which needs that"
            refuse(("pool", message))
        if "pool" in test.shifts:
            refuse((("shifts", "pool"), "this name is taken"))
    return test


def _check_sensors(test: SystemsTest, points: list[SystemsPoint]) -> None:
    if test.noise and not test.sensors:
        refuse(("noise", "needs `sensors`; solutions take covariates.label_noise"))
    for tasks in (point.tasks for point in points) if test.sensors else ():
        if not isinstance(tasks, Pde) or tasks.space.basis == "sine":
            refuse(("sensors", "needs a PDE on a mesh"))
        if (test.sensors or 0) > (nodes := len(tasks.elements.free_nodes)):
            refuse(("sensors", f"the mesh has only {nodes} nodes that are not fixed"))
        if max(test.prompt_length) > MOST_SOLVED:
            refuse(("sensors", f"needs a prompt_length of at most {MOST_SOLVED}"))


def filled(point: SystemsProblem, test: SystemsTest) -> dict[str, Any]:
    sections = point.model_dump(mode="json") | {"test": test.model_dump(mode="json")}
    if isinstance(point.tasks, Pde):
        space = point.tasks.space
        # On the interval, `dim` counts the interior nodes whatever is fixed.
        size = space.asked_size if space.mesh == "interval" else point.tasks.size
        sections["tasks"]["space"] |= {"dim": size, "refine": space.refinements}
    if getattr(point, "is_calibrating", False):
        sections["model"]["calibrates"] = True
    return sections


def shifted_problem(point: SystemsPoint, shift: Shift) -> SystemsProblem:
    changes = shift.model_dump(exclude_defaults=True)
    if "rho" in shift.covariates and point.covariates.family == "white":
        if isinstance(point.tasks, Pde) and "family" not in shift.covariates:
            message = "a PDE's white noise has no rho; train on equicorrelated covariates"
            refuse((("covariates", "rho"), message))
        changes["covariates"].setdefault("family", "equicorrelated")
    alike = "white", *["equicorrelated"] * (not isinstance(point.tasks, Pde))
    if "dof" in shift.covariates and point.covariates.family in alike:  # the covariance stays
        changes["covariates"] = changes["covariates"] | {"family": "student"} | shift.covariates
    problem = shifted(SystemsProblem, point, changes)
    if mismatch := point.tasks.shift_fault(problem.tasks):
        refuse(("tasks", mismatch))
    return problem
