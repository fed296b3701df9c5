"""Resolving `${env:NAME}` in an address. That is done as late as can be, and never recorded."""

import os
import re
from urllib.parse import quote, urlsplit

from gapwright._utils.credentials import (
    ENV_REFERENCE,
    chained_urls,
    literal_secrets,
    masked,
    remember_secrets,
    secret_parts,
)
from gapwright._utils.settings import Text

HOW_TO_ENCODE = (
    "Percent-encode the password, as %2F for /, %40 for @ and %25 for %; or give it a variable of "
    "its own, as in user:${env:PASSWORD}@host, which may hold any character."
)


def without_secret(address: Text) -> Text:
    """Validate that an address spells out no password or token, and return it."""
    may_be_a_url = "://" in address or ENV_REFERENCE.match(address)
    if may_be_a_url and literal_secrets(address):
        raise ValueError(
            "A password or a token in a config or a parameter gets recorded. Write ${env:NAME} in "
            "its place."
        )
    return address


def resolve(address: Text, has_options: bool) -> str:
    """Replace each `${env:NAME}` with its value.

    Args:
        address: A path or a URL. A value that stands for its password is percent-encoded.
        has_options: Whether to percent-encode a value that stands for an option too.

    Raises:
        ConfigError: A variable is not set, or the result is no valid URL.
    """
    credentials = re.match(r"[\w+]+://[^/]*@", address)

    def look_up(reference: re.Match[str]) -> str:
        if not (value := os.environ.get(reference[1])):
            raise address.error(f"Set the environment variable {reference[1]}.")
        is_credential = credentials and reference.start() < credentials.end()
        is_option = has_options and re.search("[?&][^&]*=$", address[: reference.start()])
        return quote(os.fsencode(value), safe="") if is_credential or is_option else value

    resolved = ENV_REFERENCE.sub(look_up, address)
    if resolved != address:
        remember_secrets(str(address), resolved)
        if _has_broken_password(chained_urls(resolved)[-1]):
            raise address.error(f"{address} does not give a valid URL. {HOW_TO_ENCODE}")
    return resolved


def _has_broken_password(url: str) -> bool:
    """Whether a client would take part of the password for the port, and so quote it.

    Database URLs are left to libpq, which has rules of its own.
    """
    if "@" not in url or not re.match(r"(?!postgres|sqlite)[\w+]+://[^/]*:", url):
        return False
    try:
        parts = urlsplit(url)
        return parts.port is None and parts.netloc.endswith(":")
    except ValueError:
        return True


def scrubbed(text: object, address: Text) -> str:
    """Another library's words, without what the address took from the environment."""
    values = [os.environ.get(name, "") for name in ENV_REFERENCE.findall(address)]
    secrets = secret_parts(resolve(address, has_options=False))
    return masked(str(text), [*values, *secrets]).strip()
