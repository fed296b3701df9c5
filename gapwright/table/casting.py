"""Lossless casts between Arrow types, and comparison cell by cell."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.table.column import Mask, as_mask, is_opaque
from gapwright.table.formatting import as_text


def exact_cast(values: pa.Array, arrow_type: pa.DataType) -> pa.Array:
    """Cast values to another type, or raise `ValueError` if casting back would change any."""
    if values.type == arrow_type:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), arrow_type)
    if bool(getattr(values.type, "tz", None)) != bool(getattr(arrow_type, "tz", None)) and all(
        map(pa.types.is_timestamp, (values.type, arrow_type))
    ):
        raise ValueError("only one of them has a time zone")
    try:
        cast = values.cast(arrow_type)
        if pa.types.is_nested(values.type):
            wider = dict(leaves(cast))
            is_exact = all(
                path in wider and equal_cells(exact_cast(each, wider[path].type), wider[path]).all()
                for path, each in leaves(values)
                if each.null_count < len(each)
            )
        elif pa.types.is_decimal(values.type):
            is_exact = as_text(cast).cast(values.type).equals(values)
        else:
            is_exact = bool(equal_cells(cast.cast(values.type), values).all())
    except pa.ArrowException as error:
        raise ValueError(str(error)) from None
    if not is_exact:
        raise ValueError(f"{arrow_type} does not hold every value of this {values.type}")
    return cast


def leaves(
    values: pa.Array, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], pa.Array]]:
    """Yield the plain arrays inside lists, maps and records, each with its path of field names."""
    if pa.types.is_struct(values.type):
        for each, child in zip(values.type, values.flatten(), strict=True):
            yield from leaves(child, (*path, each.name))
    elif pa.types.is_map(values.type):
        yield from leaves(values.cast(pa.list_(values.type.field(0).type)), path)
    elif pa.types.is_nested(values.type) and not pa.types.is_union(values.type):
        yield from leaves(values.flatten(), path)
    else:
        yield path, values


def equal_cells(left: pa.Array, right: pa.Array) -> Mask:
    """Compare two arrays of one type, cell by cell. Null equals null, and NaN equals NaN."""
    if pa.types.is_null(left.type):
        return as_mask(left.is_null())
    if is_opaque(left.type) or pa.types.is_interval(left.type):
        if left.equals(right):
            return as_mask(pa.repeat(True, len(left)))
        left, right = as_text(left), as_text(right)
    same = as_mask(pc.equal(left, right)) | as_mask(pc.and_(left.is_null(), right.is_null()))
    if pa.types.is_floating(left.type) and not same.all():
        same |= as_mask(pc.and_(pc.is_nan(left), pc.is_nan(right)))
    return same
