"""Where an output really is, however its config spells that. No password is part of it."""

import os
import re
from contextlib import suppress
from urllib.parse import unquote

from gapwright._utils.credentials import ENV_REFERENCE
from gapwright._utils.settings import Text
from gapwright.config import Config
from gapwright.errors import ConfigError
from gapwright.io import Output
from gapwright.io.environment import resolve

_POSTGRES_URL = re.compile(
    r"postgres[\w+]*://(?:(?P<user>[^:@/]*)[^@/]*@)?(?P<hosts>[^/?]*)/?(?P<name>[^?]*)\??(?P<rest>.*)"
)
_VARIABLES = {"host": "PGHOST", "port": "PGPORT", "dbname": "PGDATABASE"} | {
    name: f"PG{name.upper()}" for name in ("hostaddr", "user", "options", "service")
}
_THIS_MACHINE = re.compile(r"|localhost|127\.0\.0\.1|::1|/.*")


def place_of(output: Output) -> str | None:
    """The file, or the table and its partition; None if a variable does not say where."""
    partition = sorted(f" {name.strip().casefold()}={v}" for name, v in output.partition.items())
    whole = whole_place_of(output)
    return whole and whole + "".join(partition)


def whole_place_of(output: Output) -> str | None:
    """The file or the table; None if a variable does not say where."""
    with suppress(ConfigError):  # Whatever opens it will say what is wrong.
        if output.is_local:
            return str(output.real_file)
        if file := output.sqlite_file:
            return f"{str(output.table).casefold()} in {os.path.realpath(file)}"
        if settings := _postgres_settings(output):
            schema = "" if "." in str(output.table) else f"{_first_schema(settings)}."
            return f"{schema}{output.table} in {_database(settings)}"
        return _plain_url(output.resolved)
    return None


def destination_of(config: Config) -> str:
    """What a dataset's outputs of all dates share: their database, or what variables make them."""
    if settings := _postgres_settings(config.output):
        return _database(settings)
    pattern = Text(config.resolution.output_pattern)
    return _plain_url(resolve(pattern, has_options=False)) if ENV_REFERENCE.search(pattern) else ""


def _plain_url(url: str) -> str:
    """Leave out the password and the query, which may be a token."""
    return (
        re.sub(r"(://[^:/@]*):[^/]*@", r"\1@", url).split("?")[0].replace("s3a:", "s3:").rstrip("/")
    )


def _postgres_settings(output: Output) -> dict[str, str] | None:
    """Those of libpq's settings that say where, from the URL or else the environment."""
    if not (url := output.url and _POSTGRES_URL.fullmatch(output.resolved)):
        return None
    servers = [(*re.split(r":(?=\d*$)", each), "") for each in url["hosts"].split(",")]
    given = {
        "host": ",".join(each[0].strip("[]") for each in servers),
        "port": ",".join(each[1] for each in servers),
        "user": url["user"] or "",
        "dbname": url["name"],
        **dict(each.partition("=")[::2] for each in url["rest"].split("&")),
    }
    return {
        name: unquote(given.get(name, "")) or os.environ.get(variable, "")
        for name, variable in _VARIABLES.items()
    }


def _database(settings: dict[str, str]) -> str:
    hosts = (settings["host"] or settings["hostaddr"]).lower().split(",")
    ports = settings["port"].split(",") * len(hosts)  # One port serves every host.
    servers = {
        f"{'localhost' if _THIS_MACHINE.fullmatch(host) else host}:{port or 5432}"
        for host, port in zip(hosts, ports, strict=False)
    }
    name = settings["dbname"] or settings["user"]
    return f"{settings['service']}@{','.join(sorted(servers))}/{name}"


def _first_schema(settings: dict[str, str]) -> str:
    found = re.search(r'search_path="?(\w+)', settings["options"])
    return found[1] if found else "public"
