"""Converting Arrow's rarer types to the common ones that all of its compute functions take."""

import pyarrow as pa

from gapwright.table.column import is_opaque

_COMMON_TYPES = {
    pa.string(): pa.large_string(),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}
_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def normalized(cells: pa.ChunkedArray) -> pa.Array:
    """Combine chunks into one array of a common type, with any dictionary decoded."""
    stored = cells.type
    if pa.types.is_dictionary(stored):
        arrow_type = _normalized_type(stored.value_type)
        chunks = [each.dictionary.cast(arrow_type).take(each.indices) for each in cells.chunks]
        cells = pa.chunked_array(chunks, arrow_type)
    elif (arrow_type := _normalized_type(stored)) != stored:
        cells = cells.cast(arrow_type)
    if not cells.num_chunks:
        return pa.nulls(0, arrow_type)
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def _normalized_type(stored: pa.DataType) -> pa.DataType:
    if pa.types.is_decimal(stored) and stored.bit_width < 128:
        return pa.decimal128(stored.precision, stored.scale)
    return (
        _without_views(stored)
        if is_opaque(stored)
        else (_COMMON_TYPES | _VIEWS).get(stored, stored)
    )


def _without_views(stored: pa.DataType) -> pa.DataType:
    """Replace the view types in a nested type. Polars writes them, and Arrow cannot `take` them."""
    if isinstance(stored, pa.BaseExtensionType):
        return stored
    inner = [
        (each := stored.field(at)).with_type(_without_views(each.type))
        for at in range(stored.num_fields)
    ]
    if pa.types.is_struct(stored):
        return pa.struct(inner)
    if pa.types.is_large_list(stored):
        return pa.large_list(inner[0])
    if pa.types.is_list(stored) or pa.types.is_fixed_size_list(stored):
        return pa.list_(inner[0], getattr(stored, "list_size", -1))
    if pa.types.is_dictionary(stored):
        return pa.dictionary(stored.index_type, _without_views(stored.value_type), stored.ordered)
    return stored if is_opaque(stored) else _VIEWS.get(stored, stored)
