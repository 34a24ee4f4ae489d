"""A user's scikit-fem bilinear form, split into one of our forms for each of its coefficients.

At a point, a bilinear form is Σ_jk K_jk vⱼ uₖ, where u and v list the values and then the
derivatives of the two functions. Calling it on unit vectors gives K. If K is affine in the
coefficients, the parts of K assemble all tasks at once.
"""

from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import skfem
from skfem.assembly.form.form import FormExtraParams

from iclops.core.errors import IclopsError
from iclops.core.own_code import own_object
from iclops.pde.field import RandomField
from iclops.pde.forms import Couplings

Factor = tuple[str | None, int]
"""A coefficient's name and one of its components. None stands for what is free of coefficients."""
_CELLS, _POINTS = 256, 4  # on which a form is tried before there is a mesh


class _TrackedParams(FormExtraParams):
    """The form's `w`, which notes the names that are read from it."""

    used: set[str]

    def __getitem__(self, name: str) -> Any:
        self.used.add(name)
        return super().__getitem__(name)


class OwnForm:
    def __init__(
        self, name: str, fields: dict[str, RandomField], is_vector: bool, nodes: np.ndarray
    ) -> None:
        """The form is tried in the bounding box of the `nodes`, which are (axes, count)."""
        self.name, self.fields, self.is_vector, self._axes = name, fields, is_vector, len(nodes)
        self.components = self._axes if is_vector else 1
        self._width = self.components * (1 + self._axes)
        self.used: set[str] = set()
        """The names that the form has read from its `w`."""
        self._sizes: dict[Factor, float] = {
            (key, k): each.typical or 1.0
            for key, each in fields.items()
            for k in range(self._axes if each.is_vector else 1)
        }
        """The usual size of each part's coefficient."""
        low = np.append(nodes.min(axis=1), 0.01 * np.ptp(nodes, axis=1).min())
        high = np.append(nodes.max(axis=1), 10 * low[-1])
        rng = np.random.default_rng(1)
        self.random_geometry = rng.uniform(low, high, (_POINTS, _CELLS, len(low))).T
        self._check()

    @cached_property
    def form(self) -> skfem.BilinearForm:
        return skfem.BilinearForm(own_object(self.name))

    def _integrand(
        self, u: np.ndarray, v: np.ndarray, values: dict[Factor, Any], geometry: np.ndarray
    ) -> np.ndarray:
        """`geometry` has the coordinates and then the cells' sizes, each as (cells, points)."""
        shape = geometry.shape[1:]

        def function(numbers: np.ndarray) -> skfem.DiscreteField:
            numbers = np.broadcast_to(numbers, (self._width, *shape))
            value, grad = np.split(numbers, [self.components])
            grad = grad.reshape(self.components, self._axes, *shape)
            return skfem.DiscreteField(*((value, grad) if self.is_vector else (*value, *grad)))

        arrays = {"x": geometry[:-1], "h": geometry[-1]}
        for name, each in self.fields.items():
            parts = [np.broadcast_to(values.get((name, k), 0.0), shape) for k in range(self._axes)]
            arrays[name] = np.array(parts) if each.is_vector else parts[0]
        w = _TrackedParams({name: skfem.DiscreteField(each) for name, each in arrays.items()})
        w.used = self.used
        with np.errstate(all="ignore"):
            result = np.asarray(self.form.form(function(u), function(v), w))
        if result.shape != shape or result.dtype.kind not in "iuf":
            raise IclopsError("it must give one real number at each point")
        return result

    @property
    def reads_geometry(self) -> bool:
        return bool(self.used & {"x", "h"})

    def _random_functions(self, count: int, geometry: np.ndarray) -> np.ndarray:
        return np.random.default_rng(0).standard_normal((count, self._width, *geometry.shape[1:]))

    def _check(self) -> None:
        """Refuse a form that fails, is not bilinear, or leaves a coefficient unused."""
        geometry = self.random_geometry
        u, v, other = self._random_functions(3, geometry)
        pairs = (u, v), (other, v), (u, other), (u - 2 * other, v), (u, v - 2 * other)
        try:
            if self.form.nargs != 3:
                raise IclopsError("it must take u, v and w")
            whole, first, second, mixed_u, mixed_v = (
                self._integrand(*pair, self._sizes, geometry) for pair in pairs
            )
        except Exception as error:
            said = error if isinstance(error, IclopsError) else f"{type(error).__name__}: {error}"
            kind = "vectors" if self.is_vector else "scalars"
            raise IclopsError(
                f"{self.name} failed ({said}). Its u and v are {kind}, as `unknown` says, and its "
                f"w has {', '.join(self.fields)}, x and h"
            ) from error
        if not np.isfinite(whole).all():
            raise IclopsError(f"{self.name} is not finite for its usual coefficients")
        errors = np.abs([whole - 2 * first - mixed_u, whole - 2 * second - mixed_v])
        if not errors.max() <= 1e-9 * np.abs(whole).max():
            raise IclopsError(f"{self.name} is not linear in both u and v")
        if unused := [name for name in self.fields if name not in self.used]:
            raise IclopsError(f"{self.name} never reads w.{unused[0]}")

    def parts(self, geometry: np.ndarray) -> dict[Factor, Couplings] | None:
        """The parts of K at these points, or None if they do not make up the form there."""
        probed = geometry if self.reads_geometry else geometry[:, :1]
        units = np.eye(self._width)[..., None, None]
        found: dict[Factor, Couplings] = {}
        for j, k in product(range(self._width), repeat=2):
            free = self._integrand(units[k], units[j], {}, probed)
            if not np.isfinite(free).all():
                return None
            factors: dict[Factor, np.ndarray] = {(None, 0): free}
            for part, size in self._sizes.items():
                whole = self._integrand(units[k], units[j], {part: size}, probed)
                factors[part] = (whole - free) / size
            for part, factor in factors.items():
                if factor.any():
                    kept = factor.ravel() if self.reads_geometry else factor[0, 0]
                    found.setdefault(part, {})[j, k] = kept
        return found if self._is_made_of(found, geometry) else None

    def _is_made_of(self, parts: dict[Factor, Couplings], geometry: np.ndarray) -> bool:
        """Try random functions, and coefficients over six orders of magnitude."""
        rng, shape = np.random.default_rng(2), geometry.shape[1:]
        u, v = self._random_functions(2, geometry)
        values = {
            part: size * 10 ** rng.uniform(-3, 3, shape) for part, size in self._sizes.items()
        }
        for (name, _), each in values.items():
            if self.fields[str(name)].is_vector:
                each *= rng.choice([-1, 1], shape)
        left = self._integrand(u, v, values, geometry).ravel()
        size = np.zeros_like(left)
        for part, couplings in parts.items():
            for (j, k), factor in couplings.items():
                term = factor * np.ravel(values.get(part, 1.0) * v[j] * u[k])
                left, size = left - term, size + np.abs(term)
        return bool(np.isfinite(left).all() and np.all(np.abs(left) <= 1e-9 * size))

    @property
    def holds_constants(self) -> bool:
        """Whether a constant has an effect, in each component. If not, only a boundary fixes it."""
        geometry = self.random_geometry
        (v,) = self._random_functions(1, geometry)
        constants = np.eye(self._width)[: self.components, :, None, None]
        return all(self._integrand(u, v, self._sizes, geometry).any() for u in constants)
