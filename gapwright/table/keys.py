"""What a column's name says about its cells: that they identify something, and measure nothing."""

import re

_ID = re.compile(r"(?i:(^|[_ .-])id)$|[a-z0-9]I[dD]$")
_OTHER_KEY = re.compile(r"(?i:^id[_ .-]|[_ .-]key$|(^|[_ .-])[ug]uid$)|[a-z0-9](Key|[UG]uid)$")
_POSTCODE = re.compile(r"(?i:(^|[_ .-])(zip|(zip|post|postal)[_ .-]?code))$")
_CODE = re.compile(r"(?i:(^|[_ .-])code)$|[a-z]Code$")


def is_named_as_id(name: str) -> bool:
    """Such as `id`, `user_id` or `PassengerId`."""
    return bool(_ID.search(name))


def is_named_as_key(name: str) -> bool:
    """An id, or such as `id_customer`, `store_key` or `uuid`."""
    return is_named_as_id(name) or bool(_OTHER_KEY.search(name))


def is_named_as_postcode(name: str) -> bool:
    return bool(_POSTCODE.search(name))


def is_named_as_code(name: str) -> bool:
    """A key or a postcode, or such as `product_code`."""
    return is_named_as_key(name) or is_named_as_postcode(name) or bool(_CODE.search(name))
