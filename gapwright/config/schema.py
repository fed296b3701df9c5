"""The JSON Schema that editors use to complete and check a config."""

import inspect
from typing import Any

from gapwright.config.config import Config
from gapwright.methods import Method, all_methods
from gapwright.steps.impute import Impute
from gapwright.steps.registry import entry_model

_ANNOTATION_KEYWORDS = ("title", "description", "default")


def json_schema() -> dict[str, Any]:
    """Build the schema of a config, with every registered step and method."""
    schema = Config.model_json_schema()
    entry = entry_model().model_json_schema()
    definitions = schema["$defs"] = schema["$defs"] | entry.pop("$defs") | {"StepEntry": entry}
    schema["properties"]["steps"]["items"] = {"$ref": "#/$defs/StepEntry"}
    del definitions["Rule"]
    bare_names = [
        name
        for name, method in all_methods().items()
        if not any(field.is_required() for field in method.model_fields.values())
    ]
    mappings = [_method_schema(method, definitions) for method in all_methods().values()]
    definitions["Method"] = {"anyOf": [{"enum": bare_names}, *mappings]}
    one = {"$ref": "#/$defs/Method"}
    definitions["Impute"] = {
        "description": inspect.getdoc(Impute),
        "type": "object",
        "minProperties": 1,
        "additionalProperties": {"anyOf": [one, {"type": "array", "items": one, "minItems": 1}]},
    }
    definitions["StepEntry"] |= {"minProperties": 1, "maxProperties": 1}
    for mapping in (schema, *definitions.values(), *mappings):
        if mapping is not definitions["StepEntry"]:
            _allow_null(mapping)
    schema["anyOf"] = [{"required": schema.pop("required")}, {"required": ["extends"]}]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _allow_null(mapping: dict[str, Any]) -> None:
    """Allow `null`, which clears a key, for optional keys and the entries of mappings."""
    null = {"type": "null"}
    for key, field in mapping.get("properties", {}).items():
        if isinstance(entry := field.get("additionalProperties"), dict):
            field["additionalProperties"] = {"anyOf": [entry, null]}
        if key not in mapping.get("required", ()) and null not in field.get("anyOf", ()):
            annotations = {name: field.pop(name) for name in _ANNOTATION_KEYWORDS if name in field}
            mapping["properties"][key] = {"anyOf": [field, null], **annotations}


def _method_schema(method: type[Method], definitions: dict[str, Any]) -> dict[str, Any]:
    """Build the schema of a method in its long form, and add its parts to `definitions`."""
    schema = method.model_json_schema()
    definitions |= schema.pop("$defs", {})
    columns = {
        "description": "The columns of a rule whose key is only a label.",
        "type": ["array", "string"],
    }
    schema["properties"] |= {"method": {"const": method.name}, "columns": columns}
    schema["required"] = ["method", *schema.get("required", [])]
    return schema
