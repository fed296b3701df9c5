"""`${env:NAME}` in an address. It is resolved as late as can be, and never recorded."""

import os
import re
from urllib.parse import quote

from gapwright.settings import Text

ENV_REFERENCE = re.compile(r"\$\{env:(\w+)\}")
_SECRET_IN_URL = re.compile(
    r"://[^/@:]*:(?!\0@)[^@]+@|[?&](password|pwd|secret|token|sig|x-amz-signature)=(?!\0(&|$))",
    re.I,
)


def without_secret(address: Text) -> Text:
    if _SECRET_IN_URL.search(ENV_REFERENCE.sub("\0", address)):
        raise ValueError("A password in a config gets recorded. Write ${env:NAME} in its place.")
    return address


def resolve(address: Text, has_options: bool) -> str:
    """A value that stands for a password, or for a URL's option, may hold any character."""
    credentials = re.match(r"[\w+]+://[^/@]*@", address)

    def look_up(reference: re.Match[str]) -> str:
        if not (value := os.environ.get(reference[1])):
            raise address.error(f"Set the environment variable {reference[1]}.")
        is_credential = credentials and reference.start() < credentials.end()
        is_option = has_options and address[: reference.start()].endswith("=")
        return quote(value, safe="") if is_credential or is_option else value

    return ENV_REFERENCE.sub(look_up, address)


def scrubbed(text: object, address: Text) -> str:
    """Another library's words, without what the address took from the environment."""
    values = [os.environ.get(name, "") for name in ENV_REFERENCE.findall(address)]
    values += re.findall(r"://[^/@:]*:([^@]+)@", resolve(address, has_options=False))
    words = str(text).strip()
    for value in sorted(filter(None, values), key=len, reverse=True):
        words = words.replace(value, "***").replace(quote(value, safe=""), "***")
    return words
