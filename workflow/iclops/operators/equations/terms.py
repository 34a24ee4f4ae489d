"""The terms of evolution equations. An equation is a sum of terms, each with a coefficient."""

from itertools import combinations_with_replacement, product
from typing import Literal, NamedTuple

from iclops.operators.equations.space import Space

Form = Literal["product", "slope", "mean slope", "vortex", "along x", "along y", "forcing"]


class Term(NamedTuple):
    """A derivative of a function of the state, which adds to the rate of one channel."""

    derivative: str
    """Such as `x` or `xy`. Each `Δ` is the Laplacian, and nothing is no derivative."""
    factors: tuple[int, ...]
    """The channels a, b, … that the function takes."""
    form: Form = "product"
    """`product` is a·b·…, `slope` is |∇a|², `along x` is a·bₓ, and `vortex` is the transport of b
    by the velocity whose vorticity is a. For a `forcing`, the factors are the number of a mode,
    0 or 1 for its real or imaginary part, and the number of a function of time."""
    channel: int = 0

    @property
    def kind(self) -> str:
        """What a prior knows it by. Axes and channels are alike to it."""
        if self.form == "forcing":
            return self.form
        derivative = "xy" if self.derivative == "xy" else self.derivative.replace("y", "x")
        names = "".join(sorted("u" if each == self.channel else "v" for each in self.factors))
        return f"{self.form.replace(' y', ' x')} {derivative} {names}"

    @property
    def carries(self) -> bool:
        """Whether it is a transport."""
        return self.derivative in ("x", "y") or self.form in ("vortex", "along x", "along y")


def library(space: Space, channels: int) -> list[Term]:
    """Every term that a fit may use, apart from forcings."""
    axes, found = "xy"[: len(space.lines)], []
    periodic = [axes[axis] for axis in space.periodic]
    is_plain = channels == len(axes) == 1

    def products(degrees: range) -> list[tuple[int, ...]]:
        return [each for n in degrees for each in combinations_with_replacement(range(channels), n)]

    for own in range(channels):
        others = [other for other in range(channels) if other != own]
        degrees = range(6 if is_plain else 4 if channels < 3 else 3)
        terms = [Term("", each) for each in products(degrees)]
        degrees = range(1, 6 if is_plain else 4 if channels == 1 else 3)
        terms += [Term(axis, each) for axis, each in product(axes, products(degrees))]
        linear = ["Δ", "ΔΔ", *(3 * axis for axis in periodic)]
        linear += ["xx", "xy"][: 1 + (len(periodic) == 2)] if len(axes) == 2 else []
        terms += [Term(derivative, (own,)) for derivative in linear]
        if space.wall_values is None:  # the modes hold only what vanishes on fixed walls
            terms += [Term("Δ", each) for each in [(own,) * 2, (own,) * 3, *zip(others)]]
        terms += [Term("", (own,), "slope"), Term("", (own,), "mean slope")]
        for other, form in product(others, ("along x", "along y")[: len(axes)]):
            terms.append(Term("", (other, own), form))  # type: ignore[arg-type]
        if len(axes) == 2:
            terms += [Term("", (vorticity, own), "vortex") for vorticity in range(channels)]
        found += [term._replace(channel=own) for term in terms]
    return found
