"""The checks that keep a run from overwriting good data by accident."""

from collections.abc import Mapping, Sequence

from gapwright.config import Config
from gapwright.errors import ConfigError, ResourceError, explaining_os_errors
from gapwright.io import Output, Source, SourceFiles
from gapwright.io.formats.base import format_named
from gapwright.io.sql.databases import reads_from
from gapwright.io.storage.listing import would_be_read
from gapwright.io.storage.part_folders import refuse_other_files
from gapwright.runs.places import place_of


def refuse_overwriting_source(source: Source, output: Output, params: Mapping[str, str]) -> None:
    if (
        reads_from(source, output, params)
        if source.url or output.url
        else would_be_read(source, output)
    ):
        raise output.address.error(
            "The output is the source, or would be read as part of it, so its gaps would be lost "
            "for good. Choose another."
        )


def refuse_losing_other_data(output: Output) -> None:
    """Stop if replacing a workbook or a folder of parts would take anything else with it."""
    if output.parts and output.is_local:
        with explaining_os_errors(f"reach {output}"):
            refuse_other_files(output)
    elif output.file_format:
        format_named(output.file_format).refuse_losing_other_data(output)


def refuse_changed_source(found: SourceFiles) -> None:
    """Stop if a file was still being written, and so may have given only its first rows."""
    if file := found.first_changed():
        raise ResourceError(
            f"The source changed during the run: {file.label} was written to, so nothing was "
            "published. Run again once it is whole."
        )


def refuse_clashes(configs: Sequence[Config]) -> None:
    """Stop if two configs of one call share a name or an output."""
    names: set[str] = set()
    outputs: dict[str, str] = {}
    for config in configs:
        if config.name.casefold() in names:
            raise ConfigError(f"Two configs are named '{config.name}'. Give each its own name.")
        names.add(config.name.casefold())
        for output in config.outputs:
            place = place_of(output) or output.identity
            if writer := outputs.get(place):
                raise output.address.error(
                    f"'{writer}' writes to {output} too. Give each its own output."
                )
            outputs[place] = config.name
