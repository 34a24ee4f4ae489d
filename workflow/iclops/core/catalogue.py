"""Find the kinds, and each kind's baselines and metrics, with no registry to edit."""

import inspect
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType

from iclops.core import metric as shared
from iclops.core.baseline import Baseline
from iclops.core.errors import IclopsError
from iclops.core.metric import Metric

KINDS = sorted(file.parent.name for file in Path(__file__).parents[1].glob("*/families"))
"""A kind is a folder that has `families/`."""


@cache
def baselines(kind: str) -> dict[str, type[Baseline]]:
    """By name, in the order of their ranks."""
    found: dict[str, type[Baseline]] = {}
    for module in _modules(f"iclops.{kind}.baselines"):
        for _, each in inspect.getmembers(module, inspect.isclass):
            if issubclass(each, Baseline) and not inspect.isabstract(each):
                if lacking := [key for key in ("name", "label") if not hasattr(each, key)]:
                    raise IclopsError(f"{module.__file__}: {each.__name__} needs a {lacking[0]}")
                if not each.__doc__:
                    raise IclopsError(f"{module.__file__}: {each.__name__} needs a docstring")
                if found.setdefault(each.name, each) is not each:
                    raise IclopsError(f"{module.__file__}: the name '{each.name}' is taken")
    return dict(sorted(found.items(), key=lambda item: item[1].rank))


@cache
def metrics(kind: str) -> dict[str, tuple[Metric, str]]:
    """Each metric and its module, by name, in the order of their files and lines."""
    found: dict[str, tuple[Metric, str]] = {}
    for module in (*_modules(f"iclops.{kind}.metrics"), shared):
        for each in (value for value in vars(module).values() if isinstance(value, Metric)):
            if found.setdefault(each.name, (each, module.__name__))[0] is not each:
                raise IclopsError(f"{module.__file__}: the name '{each.name}' is taken")
    return found


def _modules(package: str) -> Iterator[ModuleType]:
    for module in iter_modules(import_module(package).__path__):
        yield import_module(f"{package}.{module.name}")
