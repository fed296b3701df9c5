"""The registry of steps, and an entry of `steps` as a config writes it."""

from functools import cache
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, SerializationInfo, create_model

from gapwright._utils.registry import Registry
from gapwright._utils.settings import Settings
from gapwright.steps.base import Step

_STEPS = Registry(Step, "gapwright.steps")


def all_steps() -> dict[str, type[Step]]:
    """Every step by name: those in this folder, and those that other packages declare."""
    return _STEPS.classes


@cache
def entry_model() -> type[Settings]:
    """The settings of one entry: an optional key for each step."""
    keys: dict[str, Any] = {name: (step | None, None) for name, step in all_steps().items()}
    about = "One step, under the key that names its kind."
    return create_model("StepEntry", __base__=Settings, __doc__=about, **keys)


def _parse_step(given: Any) -> Step:
    if isinstance(given, Step):
        return given
    for name in given if isinstance(given, dict) else ():
        _STEPS.refuse_broken(name)
    entry = entry_model().model_validate(given)
    steps: list[Step] = [step for _, step in entry if step is not None]
    if not steps:
        raise ValueError(f"Name a step: {', '.join(all_steps())}.")
    if len(steps) > 1:
        raise ValueError("Several steps share this entry. Begin each with its own dash.")
    return steps[0].placed_at(entry.place)


def _as_written(step: Step, info: SerializationInfo) -> dict[str, Any]:
    return {step.name: step.model_dump(mode=info.mode, by_alias=True, exclude_none=True)}


StepEntry = Annotated[
    Step, PlainValidator(_parse_step, json_schema_input_type=Any), PlainSerializer(_as_written)
]
