"""Recognising ids, keys and codes by the column's name."""

import re

_ID = re.compile(r"(?i:(^|[_ .-])id)$|[a-z0-9]I[dD]$")
_OTHER_KEY = re.compile(r"(?i:^id[_ .-]|[_ .-]key$|(^|[_ .-])[ug]uid$)|[a-z0-9](Key|[UG]uid)$")
_POSTCODE = re.compile(r"(?i:(^|[_ .-])(zip|(zip|post|postal)[_ .-]?code))$")
_CODE = re.compile(r"(?i:(^|[_ .-])code)$|[a-z]Code$")


def is_named_as_id(name: str) -> bool:
    """Test for a name such as `id`, `user_id` or `PassengerId`."""
    return bool(_ID.search(name))


def is_named_as_key(name: str) -> bool:
    """Test for an id's name, or one such as `id_customer`, `store_key` or `uuid`."""
    return is_named_as_id(name) or bool(_OTHER_KEY.search(name))


def is_named_as_postcode(name: str) -> bool:
    """Test for a name such as `zip` or `postal_code`."""
    return bool(_POSTCODE.search(name))


def is_named_as_code(name: str) -> bool:
    """Test for a key's or a postcode's name, or one such as `product_code`."""
    return is_named_as_key(name) or is_named_as_postcode(name) or bool(_CODE.search(name))
