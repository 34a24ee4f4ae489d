"""The base of every settings class, and the value types that they share."""

from typing import Annotated, Any, Literal, NoReturn, Self, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from iclops.core.hints import suggestion

MAX_DIM = 1024
MAX_TASKS = 10**6
MAX_PROMPT_LENGTH = 10**9

KeyPath = tuple[str | int, ...]


def refuse(
    *problems: tuple[str | KeyPath, str], kind: Literal["refused", "unknown"] = "refused"
) -> NoReturn:
    """Fail validation with (key, message) pairs, so that the report names the very key.

    A key within a section is a tuple of the keys that lead to it.
    """
    details = [
        InitErrorDetails(
            type=PydanticCustomError(kind, "{message}", {"message": _escaped(message)}),
            loc=key if isinstance(key, tuple) else (key,),
            input=None,
        )
        for key, message in problems
    ]
    raise ValidationError.from_exception_data("settings", details)


def _escaped(message: str) -> str:
    """Pydantic takes only UTF-8, which a file's name need not be."""
    return message.encode(errors="backslashreplace").decode()


class Settings(BaseModel):
    """Frozen, finite settings that refuse unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
        validate_default=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = cls.model_fields
        if unknown := [key for key in given if key not in fields]:
            refuse(
                *[(str(key), f"unknown key; {suggestion(key, fields)}") for key in unknown],
                kind="unknown",
            )
        return {key: _read(key, value, fields[key].annotation) for key, value in given.items()}


def _read(key: str, value: Any, annotation: Any) -> Any:
    """Fold the letter case of a choice, and keep `true` from passing for the number 1."""
    if isinstance(value, bool) and {int, float} & {annotation, *get_args(annotation)}:
        refuse((key, "expected a number, not true or false"))
    if isinstance(value, str) and get_origin(annotation) is Literal:
        choices = [str(choice) for choice in get_args(annotation)]
        if value.lower() not in choices:
            refuse((key, f"unknown value '{value}'; {suggestion(value, choices)}"))
        return value.lower()
    return value


Count = Annotated[int, Field(ge=1)]
Dimension = Annotated[int, Field(ge=1, le=MAX_DIM)]
TaskCount = Annotated[int, Field(ge=1, le=MAX_TASKS)]
PromptLength = Annotated[int, Field(ge=1, le=MAX_PROMPT_LENGTH)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]


def as_list(value: Any) -> Any:
    """Let one value stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"{value} is listed twice")
    return values


class Range(Settings):
    """A uniform distribution. A single number stands for a range of no width."""

    low: float
    """Lower end."""
    high: float
    """Upper end."""

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, given: Any) -> Any:
        return {"low": given, "high": given} if isinstance(given, int | float | str) else given

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        check_order(self.low, self.high)
        return self


def _above_zero(given: Range) -> Range:
    if given.low <= 0:
        raise ValueError("must be greater than 0")
    return given


PositiveRange = Annotated[Range, AfterValidator(_above_zero)]


def check_order(low: float, high: float) -> None:
    if low > high:
        refuse(("low", f"low ({low:g}) is greater than high ({high:g})"))


class Mix(Settings):
    """The prompt lengths that one model trains on. A single number stands for a mix of one."""

    mix: Annotated[tuple[PromptLength, ...], BeforeValidator(as_list), Field(min_length=1)]
    """Each batch or task takes one of these lengths."""

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, given: Any) -> Any:
        return {"mix": [given]} if isinstance(given, int | float | str) else given

    @property
    def longest(self) -> int:
        return max(self.mix)
