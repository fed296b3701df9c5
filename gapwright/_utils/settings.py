"""The building blocks of everything that a config declares: steps, methods and their fields."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Annotated, Any, Self, TypeVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetCoreSchemaHandler,
    ModelWrapValidatorHandler,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)
from pydantic_core import (
    CoreSchema,
    ErrorDetails,
    InitErrorDetails,
    PydanticCustomError,
    core_schema,
)

from gapwright._utils.phrases import suggestion
from gapwright.errors import ConfigError, Place, Problem


class Text(str):
    """A scalar as it was typed, which remembers its place so that later errors can cite it."""

    place: Place | None = None

    @classmethod
    def at(cls, text: str, place: Place | None) -> Self:
        """Make text that stands at this place."""
        located = cls(text)
        located.place = place
        return located

    def problem(self, text: str) -> Problem:
        """Make a problem that cites this scalar's place."""
        return Problem(text, self.place)

    def error(self, text: str) -> ConfigError:
        """Make an error that cites this scalar's place."""
        return ConfigError.listing([self.problem(text)])

    @classmethod
    def _validate(cls, given: object) -> Self:
        if given is None or isinstance(given, list | tuple | dict):
            raise ValueError(f"Expected a single value, but got {_describe(given)}.")
        return cls.at(str(given), getattr(given, "place", None))

    @classmethod
    def __get_pydantic_core_schema__(cls, _: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(
            cls._validate,
            json_schema_input_schema=handler.generate_schema(str | float | bool),
            serialization=core_schema.plain_serializer_function_ser_schema(str.__str__),
        )


class ColumnName(Text):
    """The name of one column."""


class Section(dict[str, Any]):
    """A mapping of a config file, which remembers its place."""

    place: Place | None = None
    null_keys: dict[str, Any] = {}
    """The keys that were given as null. They are not among its items, but may be misspelled."""

    @classmethod
    def like(cls, other: "Section", items: Mapping[str, Any] | None = None) -> Self:
        """Make a section with other items, but the same place and null keys."""
        section = cls(items or {})
        section.place, section.null_keys = other.place, other.null_keys
        return section


class Settings(BaseModel):
    """A part of a config. It refuses unknown keys, and words its errors for people."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )

    _place: Place | None = None

    @property
    def place(self) -> Place | None:
        """Where these settings stand in a config file, if they came from one."""
        return self._place

    def placed_at(self, place: Place | None) -> Self:
        """Return a copy that stands at this place."""
        copy = self.model_copy()
        copy._place = place
        return copy

    @model_validator(mode="wrap")
    @classmethod
    def _reword_errors(cls, given: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(given, Section) and given.null_keys:
            unknown = given.null_keys.keys() - cls._keys()
            given = Section.like(given, given | {key: given.null_keys[key] for key in unknown})
        try:
            settings = handler(given)
        except ValidationError as invalid:
            keys = cls._keys()
            errors = [
                _reworded(error, keys)
                for error in invalid.errors()
                # A list is also called too short when its items are wrong.
                if error["type"] != "too_short" or not error["input"]
            ]
            raise ValidationError.from_exception_data(cls.__name__, errors) from None
        except (OverflowError, RecursionError):  # As `re` raises for a{99999999999}.
            raise ValueError(
                "A value here is too large, or too deeply nested. Correct it."
            ) from None
        if isinstance(given, Section):
            settings._place = given.place
        return settings

    @classmethod
    def _keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def parse(cls, given: Any) -> Self:
        """Validate plain data, raising a `ConfigError` that lists every problem."""
        try:
            return cls.model_validate(given)
        except ValidationError as invalid:
            raise ConfigError.listing(
                Problem(error["msg"], _place_of(given, error["loc"])) for error in invalid.errors()
            ) from None


_EXPECTED = {
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "dict_type": "keys and values",
    "float_parsing": "a number",
    "float_type": "a number",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "list_type": "a list",
    "model_type": "keys and values",
    "string_type": "text",
    "tuple_type": "a list",
}


def _error_message(error: ErrorDetails, keys: list[str]) -> str:
    """Word one of pydantic's errors by its type. `keys` are the valid ones, for suggestions."""
    given, context = error["input"], error.get("ctx", {})
    match error["type"]:
        case "worded":
            return error["msg"]
        case "value_error":
            return str(context["error"])
        case "extra_forbidden":
            return f"Unknown key '{error['loc'][-1]}'. {suggestion(str(error['loc'][-1]), keys)}"
        case "missing":
            return f"The key '{error['loc'][-1]}' is required."
        case "enum" | "literal_error":
            choices = re.findall(r"'(.*?)'", context["expected"])
            return f"Cannot use {_describe(given)} here. {suggestion(str(given), choices)}"
        case "too_short":
            return "This is empty. Complete it, or remove it."
        case known if known in _EXPECTED:
            return f"Expected {_EXPECTED[known]}, but got {_describe(given)}."
    return f"{error['msg'].replace('Input', 'The value')}, but got {_describe(given)}."


def _reworded(error: ErrorDetails, keys: list[str]) -> InitErrorDetails:
    """Give an error our message, and a type that stops enclosing settings rewording it again."""
    text = _error_message(error, keys).encode(errors="backslashreplace").decode()
    custom = PydanticCustomError("worded", "{text}", {"text": text})
    return {"type": custom, "loc": error["loc"], "input": error["input"]}


def _describe(given: object) -> str:
    if isinstance(given, dict):
        return "keys and values"
    if isinstance(given, list | tuple):
        return "a list"
    return "nothing" if given is None else f"'{given}'"


def _place_of(given: Any, path: tuple[int | str, ...]) -> Place | None:
    """Follow an error's path through the file, passing over the parts that shorthand leaves out."""
    place: Place | None = getattr(given, "place", None)
    for part in path:
        if isinstance(given, Section):
            given = given.null_keys | given
        if isinstance(given, dict) and part in given:
            place = next(getattr(key, "place", place) for key in given if key == part)
            given = given[part]
        elif isinstance(given, list) and isinstance(part, int) and part < len(given):
            given = given[part]
            place = getattr(given, "place", place)
    return place


Found = TypeVar("Found")


def find_all(wanted: type[Found], within: object) -> Iterator[Found]:
    """Yield every value of a type from nested settings."""
    if isinstance(within, wanted):
        yield within
    elif isinstance(within, BaseModel):
        yield from find_all(wanted, list(vars(within).values()))
    elif isinstance(within, dict):
        yield from find_all(wanted, list(within.items()))
    elif isinstance(within, list | tuple):
        for item in within:
            yield from find_all(wanted, item)


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


class _ScalarAsList:
    """Lets a list of one be written without its brackets."""

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        one = handler.generate_schema(get_args(source)[0])
        return core_schema.no_info_before_validator_function(
            _as_list,
            handler(source),
            json_schema_input_schema=core_schema.union_schema([one, core_schema.list_schema(one)]),
        )


Item = TypeVar("Item")
OneOrMore = Annotated[tuple[Item, ...], _ScalarAsList()]


def _parse_ratio(given: object) -> Decimal:
    text = str(given).strip()
    try:
        number = Decimal(text.removesuffix("%"))
        ratio = number / 100 if text.endswith("%") else number
        if 0 <= ratio <= 1 and ratio.adjusted() > -100:  # 1e-999999 would take ages as a fraction.
            return ratio
        if 1 < ratio <= 100 and not text.endswith("%"):
            raise ValueError(f"A ratio lies between 0 and 1. Did you mean {text}%?")
    except ArithmeticError:
        pass
    raise ValueError(f"Expected a ratio such as 0.4 or 40%, but got {_describe(given)}.")


def ratio_text(ratio: Decimal) -> str:
    """Write a configured ratio in full.

    >>> ratio_text(Decimal("0.4")), ratio_text(Decimal("0.1225"))
    ('40%', '12.25%')
    """
    return f"{(ratio * 100).normalize():f}%"


# A decimal, so that 3 gaps in 10 rows are exactly 30%.
Ratio = Annotated[
    Decimal,
    PlainValidator(_parse_ratio),
    PlainSerializer(ratio_text),
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "number", "minimum": 0, "maximum": 1},
                {"type": "string", "pattern": r"^[\d.]+ *%$|\$\{"},
            ]
        }
    ),
]


def expecting(expected: str) -> WrapValidator:
    """Give a field that takes several forms one error message, in place of one for each form."""

    def validate(given: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(given)
        except ValidationError:
            raise ValueError(f"Expected {expected}, but got {_describe(given)}.") from None

    return WrapValidator(validate)


def shorthand(key: str, short_type: Any, full_type: Any) -> BeforeValidator:
    """Let a mapping be written as just the value of its main key."""
    return BeforeValidator(
        lambda given: given if isinstance(given, dict | BaseModel) else {key: given},
        json_schema_input_type=short_type | full_type,
    )
