"""YAML as plain data in which every scalar is still text, and knows its line."""

import re
from pathlib import Path
from typing import Any

import yaml

from gapwright._utils import limits
from gapwright._utils.settings import Section, Text
from gapwright.config.nulls import Null
from gapwright.errors import ConfigError, Place, Problem

_BARE_SYMBOL = r"(?m)(: |[\[,] *)([%@`]|[-?:] *([,\]]|$))|[\[,] *[|>]"
_QUOTING_HINT = 'A value that begins with a symbol needs quotes, as in missing: ["?", "#N/A"].'


def read_document(path: Path) -> tuple[Section, list[Problem]]:
    """Read a config file as a mapping, with the problems that do not prevent validating it.

    Raises:
        ConfigError: The file cannot be read, is too large, or is not a YAML mapping.
    """
    try:
        with path.open("rb") as file:
            content = file.read(limits.CONFIG_BYTES + 1)
    except OSError as error:
        raise ConfigError(
            f"Cannot read the config {path}: {error.strerror}. Check its path."
        ) from None
    if len(content) > limits.CONFIG_BYTES:
        limit = limits.megabytes(limits.CONFIG_BYTES)
        raise ConfigError(
            f"{path} is over {limit}, the limit for a config. Is it the data instead?"
        )
    try:
        root = yaml.compose(content, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise ConfigError.listing([_syntax_problem(error, path)]) from None
    except (yaml.YAMLError, RecursionError):
        raise ConfigError(f"{path} is not YAML in UTF-8. Save it as UTF-8 text.") from None
    except (ValueError, OverflowError):
        raise ConfigError(
            f"{path} holds an escape that is no character. Use single quotes around text that "
            "holds a backslash."
        ) from None
    if root is None:
        raise ConfigError(f"{path} is empty. A config needs source, steps and output.")
    converter = _Converter(str(path))
    if not isinstance(data := converter.convert(root, ""), Section):
        raise ConfigError(
            f"{path} is not a config. Expected keys such as source, steps and output."
        )
    return data, converter.problems


def _syntax_problem(error: yaml.MarkedYAMLError, path: Path) -> Problem:
    """Describe a YAML syntax error, with its likeliest fix."""
    mark = error.problem_mark or error.context_mark
    assert mark is not None
    snippet = mark.get_snippet(max_length=400) or ""
    wording = f"{error.context} {error.problem}"  # PyYAML gives its errors no codes.
    if "alias" in wording:
        fix = 'A leading * needs quotes, as in "*": median.'
    elif re.search(r"[{\[].*\$\{", snippet):
        fix = 'Inside braces or brackets, ${...} needs quotes, as in {path: "${day}.csv"}.'
    elif r"'\t'" in str(error.problem):
        fix = "Indent with spaces, not tabs."
    elif "\N{NO-BREAK SPACE}" in (mark.buffer or ""):
        fix = "The file holds no-break spaces, as pasted text can. Replace them with plain ones."
    elif "escape" in wording:
        fix = "Use single quotes around text that holds a backslash."
    elif re.search(_BARE_SYMBOL, snippet) or re.search(r"[\[,] ?#\S", mark.buffer or ""):
        fix = _QUOTING_HINT
    else:
        opened = error.context_mark.line + 1 if error.context_mark else mark.line + 1
        fix = f"Check the indentation, brackets and quotes from line {opened}."
    return Problem(f"Invalid YAML: {error.problem}. {fix}", Place(str(path), mark.line + 1))


def _text_of(node: yaml.ScalarNode, place: Place) -> str:
    """Return a scalar's text, with the surrogate pairs joined that JSON escapes leave apart."""
    text: str = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if has_lone_surrogate(text):
        raise Text.at("", place).error("An escape here is half of a character. Correct it.")
    return text


def has_lone_surrogate(text: str) -> bool:
    """Test for a lone surrogate, except those in which Python holds a path that is not UTF-8."""
    return bool(re.search(r"[\ud800-\udc7f\udd00-\udfff]", text))


class _Converter:
    """Converts YAML nodes to `Section`, list and `Text`, within the limits on size and depth."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._values = 0
        self.problems: list[Problem] = []

    def convert(self, node: yaml.Node, key: str, depth: int = 0) -> Any:
        """Convert a node at the dotted path `key`. An empty scalar becomes None."""
        place = Place(self._file, node.start_mark.line + 1, key)
        self._values += 1
        if self._values > limits.CONFIG_VALUES or depth > limits.CONFIG_DEPTH:
            raise ConfigError(
                f"{self._file} expands to over {limits.CONFIG_VALUES:,} values or "
                f"{limits.CONFIG_DEPTH} levels. Look for aliases that repeat or refer to "
                "themselves."
            )
        if isinstance(node, yaml.MappingNode):
            return self._section(node, place, depth)
        if isinstance(node, yaml.SequenceNode):
            return [
                self.convert(item, f"{key}[{i}]", depth + 1) for i, item in enumerate(node.value)
            ]
        assert isinstance(node, yaml.ScalarNode)
        if node.tag == "tag:yaml.org,2002:null" and node.value in ("null", "~"):
            return Null.at(node.value, place)
        return Text.at(_text_of(node, place), place) if node.value or node.style else None

    def _section(self, node: yaml.MappingNode, place: Place, depth: int) -> Section:
        """Convert a mapping, applying `<<` merges and noting repeated or empty keys."""
        section, merged = Section(), Section()
        lines: dict[str, int] = {}
        section.place = place
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, yaml.ScalarNode):
                text = (
                    "A key must be a single name. To list columns, use `label: {columns: [...]}`."
                )
                self.problems.append(Problem(text, Place(self._file, line, place.key)))
                continue
            name = _text_of(key_node, Place(self._file, line, place.key))
            here = Place(self._file, line, f"{place.key}.{name}" if place.key else name)
            value = self.convert(value_node, here.key, depth + 1)
            merge_sources = value if isinstance(value, list) else [value]
            if key_node.tag == "tag:yaml.org,2002:merge" and all(
                isinstance(each, Section) for each in merge_sources
            ):
                for each in reversed(merge_sources):
                    merged |= each
            elif name in section:
                text = f"This key is given twice, on lines {lines[name]} and {line}. Remove one."
                self.problems.append(Problem(text, here))
            elif value is None and not name:  # YAML reads a lone ? as an empty key.
                self.problems.append(Problem(_QUOTING_HINT, place))
            elif value is None:
                text = "This key has no value. Give it one, write null to clear it, or remove it."
                self.problems.append(Problem(text, here))
            else:
                section[Text.at(name, here)], lines[name] = value, line
        section |= {name: value for name, value in merged.items() if name not in section}
        return section
