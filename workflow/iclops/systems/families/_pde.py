"""What all families of PDEs share: a mesh and basis, boundaries, materials and a time step."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from iclops.core.artefacts import read_array
from iclops.core.fingerprint import digest
from iclops.core.own_code import is_own
from iclops.core.settings import Positive, refuse
from iclops.core.weights import Arrays, prefixed
from iclops.pde.assembly import DenseAssembly, SineAssembly, SparseAssembly
from iclops.pde.boundaries import REST, Boundary, facets_by_tag
from iclops.pde.discretisation import Discretisation
from iclops.pde.domain import Domain
from iclops.pde.elements import Elements
from iclops.pde.equation import Equation, Law, Part
from iclops.pde.field import AnyField, RandomField, draw_fields, in_blocks, task_count
from iclops.pde.forms import Matrix
from iclops.pde.nodal import NodalMesh, sparse_arrays
from iclops.pde.solvers import lowest_modes
from iclops.pde.space import Space, convert, difference_space, element_space, sine_space
from iclops.pde.whole_mesh import System, WholeMesh
from iclops.systems.families._pde_checks import check_problem, space_fault
from iclops.systems.family import Systems


def _key(*names: str) -> str:
    """The name of a field's random numbers. It becomes a file's name, so no tag stands in it."""
    return f"field-{digest(repr(names))}"


class Pde(Systems):
    norm: ClassVar[str] = "h1"

    space: Discretisation = Discretisation()
    """The mesh and the basis that discretise the PDE."""
    boundaries: dict[str, Boundary] = {}  # noqa: RUF012
    """The [boundary condition](pdes.md#boundaries-and-materials) on each tagged part of the
    boundary. The key `rest` covers all other parts. By default u = 0 on all of them."""
    materials: dict[str, dict[str, AnyField]] = {}  # noqa: RUF012
    """For each tagged region of the mesh, the [coefficients that differ
    there](pdes.md#boundaries-and-materials)."""
    time_step: Positive | None = None
    """If this is set, a task is [one implicit Euler step](pdes.md#time-steps) of this length."""

    @abstractmethod
    def named_fields(self) -> dict[str, RandomField]:
        """The coefficients, as they are outside the `materials`."""

    @abstractmethod
    def volume_parts(self) -> list[Part]:
        """The equation, without its boundaries and its time step."""

    @abstractmethod
    def holds_constants(self) -> np.ndarray | bool:
        """For each cell or for all: whether the equation there keeps a constant from solving it."""

    @abstractmethod
    def for_basis(self) -> Self:
        """A family with the same eigenfunctions, and as few settings as they depend on."""

    def check_equation(self) -> None:
        """Refuse the key at fault, if the family's own settings are unsound."""

    def check_basis(self) -> None:
        """Raise an error if the equation is singular in its eigenfunctions."""

    def basis_matrix(self, space: Space) -> Matrix:
        """The symmetric form whose eigenfunctions are the basis `eigen`."""
        return space.stiffness.matrix()

    @property
    def components(self) -> int:
        return 1

    @property
    def is_stabilised(self) -> bool:
        return False

    @property
    def is_inferable(self) -> bool:
        """Whether it is on a mesh, and `equation` says how it depends on its coefficients."""
        return self.space.basis != "sine" and not any(is_own(f.field) for f in self.fields.values())

    @property
    def boundary_data(self) -> dict[str, tuple[float, ...]]:
        """The Dirichlet values and the fluxes that are not 0."""
        return {t: b.value or b.flux for t, b in self.boundaries.items() if any(b.value or b.flux)}

    @model_validator(mode="after")
    def _solvable(self) -> Self:
        check_problem(self)
        return self

    @cached_property
    def domain(self) -> Domain:
        return self.space.domain()

    @cached_property
    def facets(self) -> dict[str, np.ndarray]:
        """Those of each entry of `boundaries`."""
        return facets_by_tag(self.domain, self._conditions)

    @property
    def _conditions(self) -> dict[str, Boundary]:
        return self.boundaries or {REST: Boundary(condition="dirichlet")}

    @property
    def robin_fields(self) -> dict[str, RandomField]:
        return {tag: b.coefficient for tag, b in self.boundaries.items() if b.coefficient}

    @cached_property
    def elements(self) -> Elements:
        fixed = [self.facets[t] for t, b in self._conditions.items() if b.condition == "dirichlet"]
        facets = np.unique(np.concatenate([np.empty(0, int), *fixed]))
        return Elements(self.domain, self.space.element_degree, self.components, facets)

    @property
    def size(self) -> int:
        if self.space.basis in ("sine", "eigen"):
            return self.space.asked_size
        return len(self.elements.free)

    @cached_property
    def built(self) -> Space:
        if self.space.basis == "sine":
            return sine_space(self.size)
        if self.space.basis == "fd":
            return difference_space(self.elements)
        space = element_space(self.elements)
        if self.space.basis == "eigen":
            return replace(space, modes=lowest_modes(space, self.basis_matrix(space), self.size))
        return space

    def solved_in(self, space: Space) -> Self:
        """The same family in a space that is built already."""
        copy = self.model_copy()
        vars(copy).pop("_assemblies", None)
        vars(copy)["built"] = space
        return copy

    def _in_basis(self, folder: Path | None) -> Self:
        if folder is None:
            return self
        modes = read_array(folder, "modes")
        return self.solved_in(replace(element_space(self.elements), modes=modes))

    def shift_fault(self, tested: Any) -> str | None:
        return super().shift_fault(tested) or space_fault(self, tested)

    def _for_model_file(self) -> tuple[Arrays, dict[str, Any]]:
        if self.space.basis == "sine":
            return {}, {"time_step": self.time_step}
        arrays = NodalMesh.of(self.whole).arrays() | prefixed("whole", self.whole.arrays())
        if self.built.modes is not None:
            arrays |= {"modes": self.built.modes}
            arrays |= prefixed("typical", sparse_arrays(self.typical_system.rows))
        return arrays, {"time_step": self.time_step, "whole": self.whole.about()}

    def gram(self) -> np.ndarray:
        return self.built.reduced(self.built.full_gram)

    def mass(self) -> np.ndarray:
        return self.built.reduced(self.built.full_mass)

    @property
    def fields(self) -> dict[str, RandomField]:
        """Every field that a task draws, by the key of its random numbers."""
        found = {k: f for name in self.named_fields() for k, f in self.fields_of(name).items()}
        return found | {_key("boundary", tag): field for tag, field in self.robin_fields.items()}

    def fields_of(self, name: str) -> dict[str, RandomField]:
        """One coefficient's own field, and then those of the materials in which it differs."""
        differing = {tag: fields[name] for tag, fields in self.materials.items() if name in fields}
        return {name: self.named_fields()[name]} | {_key(name, t): f for t, f in differing.items()}

    def owners(self, name: str) -> np.ndarray:
        """For each cell, or else for all: which of `fields_of(name)` holds there."""
        tags = [tag for tag, fields in self.materials.items() if name in fields]
        if not tags:
            return np.zeros(1, int)
        owners = np.zeros(self.domain.mesh.nelements, np.int16)
        for number, tag in enumerate(tags, 1):
            cells = self.domain.material(tag)
            if other := owners[cells].max(initial=0):
                refuse((("materials", tag), f"overlaps '{tags[other - 1]}', and both set {name}"))
            owners[cells] = number
        return owners

    @cached_property
    def equation(self) -> Equation:
        laws = {name: Law(self.fields_of(name), self.owners(name)) for name in self.named_fields()}
        parts = self.volume_parts()
        for tag, field in self.robin_fields.items():
            if len(facets := self.facets[tag]):
                laws[f"robin_{tag}"] = Law({_key("boundary", tag): field}, np.zeros(1, int), facets)
                parts.append(Part(f"robin_{tag}", "values"))
        return Equation(laws, parts, self.time_step, self.is_stabilised)

    @cached_property
    def whole(self) -> WholeMesh:
        elements = self.elements
        mesh = WholeMesh.homogeneous(elements, self.space.basis == "fd")
        values, flux = mesh.fixed_values.reshape(-1, self.components).copy(), mesh.flux.copy()
        # Where two values meet, the one that is listed first holds.
        for tag, facets in reversed(self.facets.items()):
            if (boundary := self._conditions[tag]).condition == "dirichlet":
                values[elements.nodes_on(facets)] = boundary.value or 0
            elif boundary.flux and len(facets):
                form = self.equation.stepped(elements.on_facets(facets))
                for operator, size in zip(form.operators, boundary.flux, strict=True):
                    flux += size * (operator.T @ form.weights)
        return replace(mesh, fixed_values=values.ravel(), flux=flux)

    def full_matrices(self, space: Space, draws: Arrays) -> Iterator[Matrix]:
        """Each task's matrix on the whole mesh."""
        terms, upwinding = self.equation.terms(space), self.equation.upwinding_terms(space)
        for task, is_fast in zip(in_blocks(draws, 1), self._are_fast(space, draws), strict=True):
            yield sum(term.matrix(task) for term in terms + (upwinding if is_fast else []))

    @cached_property
    def typical_system(self) -> System:
        typical = self.typical()
        draws = typical.draw(np.random.default_rng(0), 1)
        return System(self.whole, next(typical.full_matrices(self.whole.space, draws)))

    def typical(self) -> Self:
        """The same family, with every coefficient at its typical value."""

        def typical(setting: Any) -> Any:
            if isinstance(setting, dict):
                return {key: typical(each) for key, each in setting.items()}
            if isinstance(setting, Boundary):
                return Boundary(**typical(dict(setting)))
            if isinstance(setting, RandomField):
                mean = getattr(setting, "mean", None)
                return RandomField.resolve(setting.typical if mean is None else {"mean": mean})
            return setting

        settings = {key: getattr(self, key) for key in type(self).model_fields}
        return self.model_validate(typical(settings) | {"scored_on": "test"})

    def _are_fast(self, space: Space, draws: Arrays) -> np.ndarray:
        """Which tasks need upwinding."""
        if not self.is_stabilised:
            return np.zeros(task_count(draws), bool)
        return self.equation.upwinding(space).greatest_peclet(draws) > 1

    @cached_property
    def _assemblies(self) -> list[Callable[[Arrays], np.ndarray]]:
        """Of the linear terms, and then of any upwinding."""
        space = self.built
        groups = filter(None, [self.equation.terms(space), self.equation.upwinding_terms(space)])
        if not space.elements:
            return [SineAssembly(terms, space) for terms in groups]
        if space.modes is None:
            return list(map(SparseAssembly, groups))
        return [DenseAssembly(terms, space.modes) for terms in groups]

    def assemble(self, draws: Arrays) -> np.ndarray:
        matrices = self._assemblies[0](draws)
        if len(fast := np.flatnonzero(self._are_fast(self.built, draws))):
            matrices[fast] += self._assemblies[1]({k: d[fast] for k, d in draws.items()})
        return matrices

    def draw(self, rng: np.random.Generator, count: int) -> Arrays:
        return draw_fields(self.fields, self.space.axes, rng, count)

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return self.assemble(self.draw(rng, count))

    def _blocks(self, rng: np.random.Generator, count: int, test: bool) -> Iterator[np.ndarray]:
        return map(self.assemble, in_blocks(self.draw(rng, count), self._block_size))

    @property
    def _block_size(self) -> int:
        """Small blocks stay in the CPU's cache, but eigenfunctions tabulate anew for each block."""
        large = super()._block_size
        return large if self.space.basis == "eigen" else max(large // 8, min(large, 64))

    def tasks(
        self, split: str, seed: int, count: int, trained: Systems | None = None
    ) -> np.ndarray:
        if isinstance(trained, Pde) and self.space == trained.space:
            return self.solved_in(trained.built).tasks(split, seed, count)
        operators = super().tasks(split, seed, count)
        if isinstance(trained, Pde):
            convert(operators, self.built, trained.built)
        return operators
