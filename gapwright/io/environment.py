"""`${env:NAME}` in an address. It is resolved as late as can be, and never recorded."""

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

__all__ = ["ENV_REFERENCE", "HOW_TO_ENCODE", "resolve", "scrubbed", "without_secret"]

HOW_TO_ENCODE = (
    "Percent-encode the password, as %2F for /, %40 for @ and %25 for %; or give it a variable of "
    "its own, as in user:${env:PASSWORD}@host, which may hold any character."
)


def without_secret(address: Text) -> Text:
    may_be_a_url = "://" in address or ENV_REFERENCE.match(address)
    if may_be_a_url and literal_secrets(address):
        raise ValueError(
            "A password or a token in a config or a parameter gets recorded. Write ${env:NAME} in "
            "its place."
        )
    return address


def resolve(address: Text, has_options: bool) -> str:
    """A value that stands for a password, or for a URL's option, may hold any character."""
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
    """A client would take part of it for the port, and quote it. libpq has rules of its own."""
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
