"""A user's scikit-fem bilinear form, split into one of our forms for each of its coefficients.

At a point, a bilinear form is Σ_jk K_jk vⱼ uₖ, where u and v list the values and then the
derivatives of the two functions. Calling it on unit vectors gives K. If K is affine in the
coefficients, the parts of K assemble all tasks at once.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import skfem
from skfem.assembly.form.form import FormExtraParams

from iclops.common.errors import IclopsError
from iclops.common.own_code import own_object
from iclops.pde.assembly import Couplings
from iclops.pde.field import RandomField

Part = tuple[str | None, int]
"""A coefficient's name and one of its components. None stands for what is free of coefficients."""
_TRIALS = 512


class _Watched(FormExtraParams):
    """The form's `w`, which notes the names that are asked of it."""

    asked: set[str]

    def __getitem__(self, name: str) -> Any:
        self.asked.add(name)
        return super().__getitem__(name)


@dataclass(frozen=True, eq=False)
class OwnForm:
    name: str
    fields: dict[str, RandomField]
    is_vector: bool
    box: np.ndarray
    """The domain's least and greatest coordinates, as (2, axes)."""
    asked: set[str] = field(default_factory=set)
    """The names that the form has read from its `w`."""

    @cached_property
    def form(self) -> skfem.BilinearForm:
        return skfem.BilinearForm(own_object(self.name))

    @property
    def _axes(self) -> int:
        return self.box.shape[1]

    @property
    def components(self) -> int:
        return self._axes if self.is_vector else 1

    @property
    def _width(self) -> int:
        return self.components * (1 + self._axes)

    @property
    def _sizes(self) -> dict[Part, float]:
        """The usual size of each part's coefficient."""
        return {
            (name, k): each.typical or 1.0
            for name, each in self.fields.items()
            for k in range(self._axes if each.is_vector else 1)
        }

    def _integrand(
        self, u: np.ndarray, v: np.ndarray, values: dict[Part, Any], geometry: np.ndarray
    ) -> np.ndarray:
        """`geometry` has a column for each point: its coordinates, and then its cell's size."""
        count = geometry.shape[1]

        def function(numbers: np.ndarray) -> skfem.DiscreteField:
            numbers = np.broadcast_to(numbers.reshape(self._width, -1, 1), (self._width, count, 1))
            value, slopes = np.split(numbers, [self.components])
            slopes = slopes.reshape(self.components, self._axes, count, 1)
            return skfem.DiscreteField(*((value, slopes) if self.is_vector else (*value, *slopes)))

        arrays = {"x": geometry[:-1], "h": geometry[-1]}
        for name, each in self.fields.items():
            parts = [np.broadcast_to(values.get((name, k), 0.0), count) for k in range(self._axes)]
            arrays[name] = np.array(parts) if each.is_vector else parts[0]
        w = _Watched({name: skfem.DiscreteField(each[..., None]) for name, each in arrays.items()})
        w.asked = self.asked
        with np.errstate(all="ignore"):
            result = np.asarray(self.form.form(function(u), function(v), w))
        if result.shape != (count, 1) or result.dtype.kind not in "iuf":
            raise IclopsError("it must give one real number at each point")
        return result[:, 0]

    def parts(self, geometry: np.ndarray) -> dict[Part, Couplings]:
        """The parts of K at these points. They make up the form only if it `is_affine`."""
        if not self.asked & {"x", "h"}:
            geometry = geometry[:, :1]
        units, sizes = np.eye(self._width), self._sizes
        found: dict[Part, Couplings] = {}
        for j, k in product(range(self._width), repeat=2):
            free = self._integrand(units[k], units[j], {}, geometry)
            factors: dict[Part, np.ndarray] = {(None, 0): free}
            for part, size in sizes.items():
                whole = self._integrand(units[k], units[j], {part: size}, geometry)
                factors[part] = (whole - free) / size
            for part, factor in factors.items():
                if factor.any():
                    found.setdefault(part, {})[j, k] = factor if len(factor) > 1 else factor[0]
        return found

    @cached_property
    def _trial(self) -> tuple[np.ndarray, dict[Part, np.ndarray], np.ndarray]:
        """Three random functions, coefficients and points."""
        rng = np.random.default_rng(0)
        functions = rng.standard_normal((3, self._width, _TRIALS))
        spread = {
            part: size * 10 ** rng.uniform(-3, 3, _TRIALS) for part, size in self._sizes.items()
        }
        for (name, _), values in spread.items():
            if self.fields[str(name)].is_vector:
                values *= rng.choice([-1, 1], _TRIALS)
        points = rng.uniform(self.box[0], self.box[1], (_TRIALS, self._axes))
        sizes = np.ptp(self.box, axis=0).min() * rng.uniform(0.01, 0.1, _TRIALS)
        return functions, spread, np.vstack([points.T, sizes])

    def check(self) -> None:
        """Refuse a form that fails, is not bilinear, or leaves a coefficient unused."""
        (u, v, other), _, geometry = self._trial
        try:
            if self.form.nargs != 3:
                raise IclopsError("it must take u, v and w")
            whole, first, second, mixed_u, mixed_v = (
                self._integrand(*pair, dict(self._sizes), geometry)
                for pair in ((u, v), (other, v), (u, other), (u - 2 * other, v), (u, v - 2 * other))
            )
        except Exception as error:
            said = error if isinstance(error, IclopsError) else f"{type(error).__name__}: {error}"
            kind = "vectors" if self.is_vector else "scalars"
            raise IclopsError(
                f"{self.name} failed ({said}). Its u and v are {kind}, as `unknown` says, and its "
                f"w has {', '.join(self.fields)}, x and h"
            ) from error
        if not np.isfinite(whole).all() or not whole.any():
            raise IclopsError(f"{self.name} is not finite, or is 0, for its usual coefficients")
        errors = np.abs([whole - 2 * first - mixed_u, whole - 2 * second - mixed_v])
        if not errors.max() <= 1e-9 * np.abs(whole).max():
            raise IclopsError(f"{self.name} is not linear in both u and v")
        if unused := [name for name in self.fields if name not in self.asked]:
            raise IclopsError(f"{self.name} never reads w.{unused[0]}")

    @cached_property
    def is_affine(self) -> bool:
        (u, v, _), values, geometry = self._trial
        direct = self._integrand(u, v, values, geometry)
        terms = [
            values.get(part, 1.0) * factor * v[j] * u[k]
            for part, couplings in self.parts(geometry).items()
            for (j, k), factor in couplings.items()
        ]
        with np.errstate(all="ignore"):
            error = np.abs(direct - np.sum(terms, axis=0))
            return bool(np.isfinite(error).all() and all(error <= 1e-9 * np.abs(terms).sum(axis=0)))

    @property
    def holds_constants(self) -> bool:
        """Whether a constant u has any effect. If not, only a boundary can fix it."""
        (u, v, _), _, geometry = self._trial
        constant = np.where(np.arange(self._width)[:, None] < self.components, u, 0)
        return bool(self._integrand(constant, v, dict(self._sizes), geometry).any())
