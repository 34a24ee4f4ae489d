"""What a law of inputs provides, and the coordinates that it defines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny

from iclops.core.components import Component
from iclops.core.errors import IclopsError
from iclops.core.own_code import failure_of
from iclops.core.settings import NonNegative, refuse
from iclops.core.streams import stream
from iclops.systems.family import Systems

if TYPE_CHECKING:
    from iclops.pde.space import Space
    from iclops.systems.families._pde import Pde

Sampler = Callable[[np.random.Generator, int], np.ndarray]
"""Draws so many right-hand sides, one a row."""


def gaussian(factor: np.ndarray) -> Sampler:
    return lambda rng, count: rng.standard_normal((count, factor.shape[1])) @ factor.T


class Covariates(Component):
    """The `covariates` of a systems experiment: the distribution of the inputs x of a prompt."""

    package: ClassVar[str] = "iclops.systems.covariates"
    tag: ClassVar[str] = "family"
    _is_trajectory: ClassVar[bool] = False

    family: str
    """The law of x: one of the built-in ones below, or your own as `file.py:Class`."""
    label_noise: NonNegative = 0
    """The standard deviation of the noise that is added to each coordinate of the solutions y in a
    prompt."""

    @classmethod
    def implied_name(cls, given: dict[str, Any]) -> str:
        if "dof" in given:
            return "student"
        if "rho" in given:
            return "equicorrelated"
        if {"radius", "on_boundary"} & given.keys():
            return "points"
        return "smooth" if {"alpha", "beta"} & given.keys() else "white"

    def sample(self, rng: np.random.Generator, count: int, dim: int) -> np.ndarray:
        """Independent inputs x, of shape (count, dim)."""
        raise IclopsError(f"{self.family} must define sample(self, rng, count, dim)")

    @property
    def _is_gaussian(self) -> bool:
        """Whether the pairs are independent, and x is Gaussian with the mean 0.

        That is the law of a class that gives `factor` and no `sample`.
        """
        return self._has_known_moments and type(self).sample is Covariates.sample

    @property
    def _has_known_moments(self) -> bool:
        """Whether the pairs are independent, and `factor` is exact."""
        return type(self).factor is not Covariates.factor and not self._is_trajectory

    def factor(self, tasks: Systems) -> np.ndarray:
        """Any F for which F Fᵀ is E[x xᵀ]. Unless a subclass knows it, samples estimate it."""
        count = max(2**22 // tasks.size, 16 * tasks.size) // 4
        samples = self._checked_sample(stream(0, "second moment"), count, tasks.size)
        return np.linalg.qr(samples).R.T / np.sqrt(count)

    def _checked_sample(self, rng: np.random.Generator, count: int, dim: int) -> np.ndarray:
        samples = np.asarray(self.sample(rng, count, dim))
        if samples.shape != (count, dim) or samples.dtype.kind not in "biuf":
            raise IclopsError(
                f"the covariates {self.family} gave {samples.dtype} of shape {samples.shape}, and "
                f"not real numbers of shape {count, dim}"
            )
        if not np.isfinite(samples).all():
            raise IclopsError(f"the covariates {self.family} gave a value that is not finite")
        return samples.astype(np.float64, copy=False)

    def factor_on(self, space: "Space", size: int) -> np.ndarray:
        """The same source on a finer space than that of `size` unknowns."""
        raise IclopsError(f"{self.family} covariates describe no source function")

    def sampler(self, tasks: Systems) -> Sampler:
        """Of inputs in the model's coordinates."""
        if self._is_gaussian:
            return gaussian(self.factor(tasks))
        return partial(self._checked_sample, dim=tasks.size)

    def mesh_sampler(self, tasks: "Pde") -> Sampler:
        """Of loads on the whole mesh."""
        return self.sampler(tasks) if tasks.built.modes is None else self._whole_loads(tasks)

    def _whole_loads(self, tasks: "Pde") -> Sampler:
        """Unless the law describes a source function, the source lies among the eigenfunctions."""
        loads, sample = tasks.whole.mass @ tasks.built.modes, self.sampler(tasks)
        return lambda rng, count: sample(rng, count) @ loads.T

    def check_suits(self, tasks: Systems) -> None:
        """Refuse the key at fault, if these covariates do not suit the tasks."""
        if self._has_known_moments:
            return
        try:
            strengths = np.linalg.svd(self.factor(tasks), compute_uv=False)
        except IclopsError as error:
            refuse(("family", str(error)))
        except Exception as error:  # a user's code may raise anything
            refuse(("family", failure_of(error, self.family)))
        if (rank := np.sum(strengths > 1e-10 * strengths[0])) < tasks.size:
            message = f"its samples span {rank} of {tasks.size} directions; add a little noise"
            refuse(("family", message))

    def check_operators(self, operators: np.ndarray) -> np.ndarray:
        """The same operators, unless these covariates cannot make prompts of them."""
        return operators


AnyCovariates = Annotated[SerializeAsAny[Covariates], BeforeValidator(Covariates.resolve)]


@dataclass(frozen=True, eq=False)
class Whitening:
    """The change of coordinates that makes the covariates standard and the errors' norm Euclidean.

    It takes x to L⁻¹x and y to Wy, and so a solution operator G to W G L. Model files store `root`
    and `weight` under these names.
    """

    root: np.ndarray
    """Lower triangular L, with the second moment E[x xᵀ] = Σ = L Lᵀ."""
    weight: np.ndarray
    """W, with ‖y‖ = ‖W y‖₂."""
    noise: float = 0.0
    """The standard deviation of the noise on a prompt's labels."""
    sample: Sampler | None = None
    """It draws the inputs, unless they are Gaussian with the mean 0 or a trajectory."""
    is_trajectory: bool = False
    """Whether each label is the next input. L and W are then the identity."""
    has_known_moments: bool = True
    """Whether the pairs are independent, and Σ is exact."""

    @classmethod
    def of(cls, tasks: Systems, covariates: Covariates) -> Self:
        # QR of the factor keeps the digits that forming a smooth source's Σ would lose.
        root = np.linalg.qr(covariates.factor(tasks).T).R.T
        pivots = np.diag(root)
        if root.shape[1] < len(root) or np.abs(pivots).min() < 1e-13 * np.abs(pivots).max():
            raise IclopsError("the covariance is singular to working precision; lower its beta")
        weight = np.linalg.cholesky(tasks.gram()).T
        is_sampled = not (covariates._is_gaussian or covariates._is_trajectory)
        law = covariates.sampler(tasks) if is_sampled else None, covariates._is_trajectory
        noise, is_known = covariates.label_noise, covariates._has_known_moments
        return cls(root * np.sign(pivots), weight, noise, *law, is_known)

    @property
    def is_gaussian(self) -> bool:
        return not (self.sample or self.is_trajectory)

    @property
    def outputs(self) -> int:
        return len(self.weight)

    @property
    def dim(self) -> int:
        return len(self.root)

    @cached_property
    def whitener(self) -> np.ndarray:
        return np.linalg.inv(self.root)

    def squared_norms(self, labels: np.ndarray) -> np.ndarray:
        """Of each y along the last axis."""
        return ((labels @ self.weight.T) ** 2).sum(-1)

    def whitened_prompt(
        self, inputs: np.ndarray, outputs: np.ndarray, query: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return inputs @ self.whitener.T, outputs @ self.weight.T, query @ self.whitener.T

    def whitened(self, operators: np.ndarray) -> np.ndarray:
        """W G L: from standard Gaussian covariates to labels with a Euclidean norm."""
        return self.weight @ operators @ self.root
