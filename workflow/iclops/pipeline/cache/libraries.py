"""The versions of the libraries that can change a step's results."""

import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata

_DISTRIBUTIONS = {
    **{name: [name] for name in ("numpy", "torch", "numba", "scipy", "pandas", "matplotlib")},
    **{name: [name] for name in ("meshio", "trimesh", "mlxtend", "xarray", "harmonypy")},
    "pydmd": ["PyDMD"],
    "neuralop": ["neuraloperator"],
    "PIL": ["pillow"],
    # These leave much of their arithmetic to SciPy.
    "pyamg": ["pyamg", "scipy"],
    "ot": ["POT", "scipy"],
    "sklearn": ["scikit-learn", "scipy"],
    "skfem": ["scikit-fem", "scipy"],
    # These only check, carry or fetch data.
    **{name: [] for name in ("iclops", "pydantic", "pydantic_core", "pyarrow", "safetensors")},
    **{name: [] for name in ("h5py", "zarr", "tqdm", "pooch", "chardet", "ruamel")},
}
"""The distributions that count for each imported package. Any other package counts as itself."""

_pins: dict[str, str] = {}


def versions(packages: Iterable[str]) -> dict[str, str]:
    """The version of each distribution that these top-level imports stand for."""
    names = {name for package in packages for name in _distributions(package)}
    return {name: planned(name) for name in sorted(names)}


def planned(name: str) -> str:
    """The version that the jobs will have."""
    return _pins.get(name) or installed(name)


def plan_for(pins: Mapping[str, str]) -> None:
    """Take these versions in place of the installed ones, since the jobs will have them."""
    _pins.clear()
    _pins.update(pins)
    installed.cache_clear()


@cache
def installed(name: str) -> str:
    """The version without its build, so that torch for a CPU and for a GPU share a cache."""
    try:
        return metadata.version(name).partition("+")[0]
    except metadata.PackageNotFoundError:
        return "none"


def _distributions(package: str) -> list[str]:
    if package in sys.stdlib_module_names:
        return []
    return _DISTRIBUTIONS[package] if package in _DISTRIBUTIONS else _all().get(package, [])


@cache
def _all() -> Mapping[str, list[str]]:
    """This is slow, and only users' own code needs it."""
    return metadata.packages_distributions()
