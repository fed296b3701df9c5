"""Finding the passwords and tokens in a URL, and masking them in any text."""

import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import unquote, urlsplit

ENV_REFERENCE = re.compile(r"\$\{env:(\w+)\}")
_PLACEHOLDER = "\ue000"
"""Stands for an `${env:NAME}`, whose colon would mislead a parser."""
_SECRET_OPTION = re.compile(
    r"password|passwd|passphrase|secret|(pwd|token|signature)$"
    r"|(api|access|account|private|client|server|subscription)key$"
    r"|^(pass|sig|key|auth|authorization|jwt)$"
)
_MIN_DISTINCTIVE_LENGTH = 6

_secrets_by_variables: dict[tuple[str, ...], list[str]] = {}


def chained_urls(url: str) -> list[str]:
    """Split a chain of fsspec URLs, such as `zip://a.csv::s3://bucket/a.zip`."""
    return re.split(r"::(?=\w+://)", url)


def literal_secrets(url: str) -> list[str]:
    """The passwords and tokens that are spelled out, rather than left to `${env:NAME}`.

    >>> literal_secrets("https://me:a/b@host/a.csv?day=1&Access%5FToken=c&sig=${env:SIG}")
    ['a/b', 'c']
    """
    secrets = _secrets(ENV_REFERENCE.sub(_PLACEHOLDER, url))
    return [each for each in secrets if each.strip(_PLACEHOLDER)]


def _secrets(url: str) -> list[str]:
    """The password and the secret options of a URL, which need not be valid."""
    found = [_password(each.partition("://")[2]) for each in chained_urls(url)]
    # `parse_qsl` would decode the values, and read none after a `#`.
    for option in re.finditer(r"[?&;#]([^?&;#=]*)=", url):
        if _SECRET_OPTION.search(re.sub("[^a-z]", "", unquote(option[1]).lower())):
            found.append(url[option.end() :].partition("&")[0])
    return found


def _password(after_scheme: str) -> str:
    with suppress(ValueError):
        if (password := urlsplit(f"//{after_scheme}").password) is not None:
            return password
    return _longest_password(after_scheme)


def _longest_password(after_scheme: str) -> str:
    """The text up to the last `@`: the password, if its `/`, `?` or `@` was not encoded."""
    user, _, password = after_scheme.rpartition("@")[0].partition(":")
    return "" if "/" in user else password


def secret_parts(url: str) -> list[str]:
    """The secrets of a real URL, and the pieces into which a parser could cut them."""
    whole = [*_secrets(url), _longest_password(chained_urls(url)[-1].partition("://")[2])]
    return [*whole, *(piece for each in whole for piece in re.split(r"[/@?#:;&=\[\]\s]", each))]


def masked(text: str, secrets: Iterable[str]) -> str:
    """The text with `***` for each secret, whichever of its characters are percent-encoded.

    >>> masked("GET /?t=a%2fb+c, or a/b c", ["a%2Fb c"])
    'GET /?t=***, or ***'
    """
    spellings = {spelled for each in secrets for spelled in (each, unquote(each)) if spelled}
    # Each is looked for in the whole text, since masking one could cut another that overlaps it.
    finds = (re.finditer(f"(?=({_pattern(each)}))", text, re.I) for each in spellings if text)
    parts: list[str] = []
    shown_from = 0
    for start, end in sorted(found.span(1) for each in finds for found in each):
        if start > shown_from or not parts:
            parts += [text[shown_from:start], "***"]
        shown_from = max(shown_from, end)
    return "".join(parts) + text[shown_from:]


def _pattern(secret: str) -> str:
    """A regular expression for a secret in any encoding: plain, percent-encoded or `repr`."""

    def any_spelling(character: str) -> str:
        encoded = "".join(f"%(?:25)?{byte:02x}" for byte in _as_bytes(character))
        plain = dict.fromkeys([repr(character)[1:-1], character, *["+"] * (character == " ")])
        return f"(?:{encoded}|{'|'.join(map(re.escape, plain))})"

    pattern = "".join(map(any_spelling, secret))
    # Masking a short one inside other words would garble them, and give it away.
    is_short = len(secret) < _MIN_DISTINCTIVE_LENGTH
    return rf"(?<![a-z0-9]){pattern}(?![a-z0-9])" if is_short else pattern


def _as_bytes(character: str) -> bytes:
    with suppress(UnicodeError):  # The environment may hold bytes that are no UTF-8.
        return character.encode(errors="surrogateescape")
    return b"?"


def remember_secrets(address: str, url: str) -> None:
    """Register the secrets of a resolved address, for `without_known_secrets` to mask."""
    if secrets := [each for each in secret_parts(url) if len(each) >= _MIN_DISTINCTIVE_LENGTH]:
        _secrets_by_variables[tuple(ENV_REFERENCE.findall(address))] = secrets


def without_url_secrets(text: str) -> str:
    """The text with a mask for the secrets of each URL in it.

    >>> without_url_secrets("Got 'https://me:${env:P}@host/hook?token=abc'.")
    "Got 'https://me:${env:P}@host/hook?token=***'."
    """

    def mask(url: re.Match[str]) -> str:
        pieces = (piece for each in literal_secrets(url[0]) for piece in each.split(_PLACEHOLDER))
        return masked(url[0], pieces)

    return re.sub(r"://\S*[^\s'\".,)]", mask, text)


def without_known_secrets(text: str) -> str:
    """Mask every registered secret, and those of any URL, in text such as a traceback."""
    known = [each for secrets in list(_secrets_by_variables.values()) for each in secrets]
    return without_url_secrets(masked(text, known))
