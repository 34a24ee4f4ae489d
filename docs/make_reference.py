"""Write the tables of docs/config.md from the schema: `make reference`."""

import ast
import inspect
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from pydantic import BaseModel

from iclops.config import schema
from iclops.config.coupling import Coupling
from iclops.core.components import Component
from iclops.operators.family import Operators
from iclops.operators.model import OperatorModel
from iclops.operators.schema import OperatorsTest
from iclops.operators.settings import OperatorTraining
from iclops.pde.boundaries import Boundary
from iclops.pde.discretisation import Discretisation
from iclops.pde.field import RandomField
from iclops.report.settings import Claim, Condition, Look, Overlay
from iclops.systems.covariance import Covariates
from iclops.systems.family import Systems
from iclops.systems.model import SystemArchitecture, SystemTraining
from iclops.systems.schema import SystemsTest
from iclops.transport.autoencoders.settings import AutoencoderSettings
from iclops.transport.family import Targets
from iclops.transport.model import TransportModel
from iclops.transport.schema import TransportTest
from iclops.transport.settings import TransportTraining

PAGE = Path(__file__).with_name("config.md")
MARK = "<!-- Generated from the schema by `make reference`. -->\n"
SECTIONS: dict[str, type[BaseModel]] = {
    "Study": schema.Study,
    "Experiment": schema.Outline,
    "Systems: tasks": Systems,
    "Systems: space": Discretisation,
    "Systems: boundaries": Boundary,
    "Systems: fields": RandomField,
    "Systems: covariates": Covariates,
    "Systems: model": SystemArchitecture,
    "Systems: train": SystemTraining,
    "Systems: test": SystemsTest,
    "Transport: tasks": Targets,
    "Transport: autoencoder": AutoencoderSettings,
    "Transport: model": TransportModel,
    "Transport: train": TransportTraining,
    "Transport: test": TransportTest,
    "Operators: tasks": Operators,
    "Operators: model": OperatorModel,
    "Operators: train": OperatorTraining,
    "Operators: test": OperatorsTest,
    "Shift": schema.Shift,
    "Coupling": Coupling,
    "Claim": Claim,
    "Condition": Condition,
    "Overlay": Overlay,
    "Figures": Look,
}


def descriptions(kind: type) -> dict[str, str]:
    """The string under each field, here and in the base classes."""
    found = {}
    # A class that is made as the program runs has no source, and no fields of its own.
    written = [b for b in kind.__mro__ if getattr(inspect.getmodule(b), b.__name__, None) is b]
    for base in reversed([b for b in written if b.__module__.startswith("iclops")]):
        match ast.parse(inspect.getsource(base)).body:
            case [ast.ClassDef(body=body)]:
                for pair in pairwise(body):
                    match pair:
                        case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                            found[name] = " ".join(text.split())
    return found


def flow(value: object) -> str:
    """As it would be written in a config."""
    if isinstance(value, BaseModel):
        given = value.model_dump(mode="json", exclude_unset=True)
        value = given["low"] if given == dict.fromkeys(("low", "high"), given.get("low")) else given
        value = given["mix"][0] if len(given.get("mix", ())) == 1 else value
    return "" if value in (None, "", (), [], {}) else json.dumps(value).replace('"', "")


def table(kind: type[BaseModel], skipped: set[str]) -> Iterator[str]:
    yield inspect.getdoc(kind) or ""
    texts, rows = descriptions(kind), ["| Key | Default | Meaning |", "|---|---|---|"]
    for name, field in kind.model_fields.items():
        default = (
            "required" if field.is_required() else re.sub("(.+)", r"`\1`", flow(field.default))
        )
        if issubclass(kind, Component) and name == kind.tag and kind.implied_name({}):
            default = f"`{kind.implied_name({})}`"
        if name not in skipped and name not in texts:
            raise SystemExit(f"{kind.__name__}.{name} needs a docstring")
        if name not in skipped:
            rows.append(f"| `{name}` | {default} | {texts[name]} |")
    if rows[2:]:
        yield "\n".join(rows)


def reference() -> str:
    blocks = []
    for title, kind in SECTIONS.items():
        inherited = set(Condition.model_fields) if kind is Claim else set()
        blocks += [f"## {title}", *table(kind, inherited)]
        for name in kind.names() if issubclass(kind, Component) else []:
            assert issubclass(kind, Component)
            blocks += [
                f"### `{kind.tag}: {name}`",
                *table(kind.named(name), set(kind.model_fields)),
            ]
    return "\n\n".join(blocks) + "\n"


def page() -> str:
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n" + reference()


if __name__ == "__main__":
    PAGE.write_text(page())
