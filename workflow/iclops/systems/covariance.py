"""What a law of right-hand sides provides, and the coordinates that it defines."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny

from iclops.core.components import Component
from iclops.core.errors import IclopsError
from iclops.core.settings import NonNegative
from iclops.systems.family import Systems

if TYPE_CHECKING:
    from iclops.pde.space import Space
    from iclops.systems.families._pde import Pde

Sampler = Callable[[np.random.Generator, int], np.ndarray]
"""Draws so many right-hand sides, one a row."""


def gaussian(factor: np.ndarray) -> Sampler:
    return lambda rng, count: rng.standard_normal((count, factor.shape[1])) @ factor.T


class Covariates(Component):
    """The `covariates` of a systems experiment: the distribution of the right-hand sides x in Ay =
    x. It has the mean 0, and is Gaussian except for `points`."""

    package: ClassVar[str] = "iclops.systems.covariates"
    tag: ClassVar[str] = "family"
    is_gaussian: ClassVar[bool] = True

    family: str
    """The law of x: `white`, `equicorrelated`, `smooth` or `points`."""
    label_noise: NonNegative = 0
    """The standard deviation of the noise that is added to each coordinate of the solutions y in a
    prompt."""

    @classmethod
    def implied_name(cls, given: dict[str, Any]) -> str:
        if "rho" in given:
            return "equicorrelated"
        if {"radius", "on_boundary"} & given.keys():
            return "points"
        return "smooth" if {"alpha", "beta"} & given.keys() else "white"

    @abstractmethod
    def factor(self, tasks: Systems) -> np.ndarray:
        """Any F for which F Fᵀ is the covariance."""

    def factor_on(self, space: "Space", size: int) -> np.ndarray:
        """The same source on a finer space than that of `size` unknowns."""
        raise IclopsError(f"{self.family} covariates describe no source function")

    def sampler(self, tasks: "Pde", in_basis: bool = False) -> Sampler:
        """Of loads with this law, on the whole mesh or else in the basis."""
        if in_basis or tasks.built.modes is None:
            return gaussian(self.factor(tasks))
        return self.whole_loads(tasks)

    def whole_loads(self, tasks: "Pde") -> Sampler:
        """Unless the law describes a source function, the source lies among the eigenfunctions."""
        return gaussian(tasks.whole.mass @ (tasks.built.modes @ self.factor(tasks)))

    def check_suits(self, tasks: Systems) -> None:
        """Refuse the key at fault, if these covariates do not suit the tasks."""


AnyCovariates = Annotated[SerializeAsAny[Covariates], BeforeValidator(Covariates.resolve)]


@dataclass(frozen=True)
class Whitening:
    """The change of coordinates that makes the covariates standard and the errors' norm Euclidean.

    It takes x to L⁻¹x and y to Wy, and so a solution operator G to W G L. Model files store `root`
    and `weight` under these names.
    """

    root: np.ndarray
    """Lower triangular L, with covariance Σ = L Lᵀ."""
    weight: np.ndarray
    """W, with ‖y‖ = ‖W y‖₂."""
    noise: float = 0.0
    """The standard deviation of the noise on a prompt's labels."""

    @classmethod
    def of(cls, tasks: Systems, covariates: Covariates) -> Self:
        # QR of the factor keeps the digits that forming a smooth source's Σ would lose.
        root = np.linalg.qr(covariates.factor(tasks).T).R.T
        pivots = np.diag(root)
        if root.shape[1] < len(root) or np.abs(pivots).min() < 1e-13 * np.abs(pivots).max():
            raise IclopsError("the covariance is singular to working precision; lower its beta")
        weight = np.linalg.cholesky(tasks.gram()).T
        return cls(root * np.sign(pivots), weight, covariates.label_noise)

    @property
    def dim(self) -> int:
        return len(self.root)

    @cached_property
    def whitener(self) -> np.ndarray:
        return np.linalg.inv(self.root)

    def squared_norms(self, labels: np.ndarray) -> np.ndarray:
        """Of each y along the last axis."""
        return ((labels @ self.weight.T) ** 2).sum(-1)

    def whitened(self, operators: np.ndarray) -> np.ndarray:
        """W G L: from standard Gaussian covariates to labels with a Euclidean norm."""
        return self.weight @ operators @ self.root
