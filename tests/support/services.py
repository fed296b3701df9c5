"""Real PostgreSQL, PgBouncer and S3 servers, each on loopback in a scratch folder."""

import copy
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

PASSWORD = "s3cr@t/mark:ed"


def free_ports(count):
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


def find_postgres():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


class PostgresServer:
    def __init__(self, folder):
        self.folder, (self.port,) = Path(folder), free_ports(1)
        # The server refuses to run as root.
        self.user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        self.url = f"postgresql://cleaner:${{env:TEST_PASSWORD}}@127.0.0.1:{self.port}/postgres"
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run(
            "initdb",
            "-U",
            "cleaner",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        )

    def _run(self, program, *arguments):
        command = [find_postgres() / program, "-D", "data", *arguments]
        subprocess.run(
            command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL
        )

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c timezone=Asia/Tokyo -c datestyle=German"
        options += " -c fsync=off"  # A crash of the server alone loses nothing by it.
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def sql(self, statement, database="postgres"):
        import psycopg

        settings = {
            "user": "cleaner",
            "password": PASSWORD,
            "dbname": database,
            "options": "-c datestyle=ISO",
        }
        with psycopg.connect(
            host="127.0.0.1", port=self.port, autocommit=True, **settings
        ) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None


@contextmanager
def postgres_server():
    with tempfile.TemporaryDirectory() as folder:
        server = PostgresServer(folder)
        server.start()
        try:
            yield server
        finally:
            server.crash()


@contextmanager
def postgres_copy(server, is_standby):
    """Another server, started from a copy of this one's files."""
    with tempfile.TemporaryDirectory() as folder:
        other = copy.copy(server)
        other.folder, (other.port,) = Path(folder), free_ports(1)
        other.url = server.url.replace(f":{server.port}/", f":{other.port}/")
        if server.user:
            shutil.chown(folder, server.user)
        primary = f"host=127.0.0.1 port={server.port} user=cleaner password={PASSWORD}"
        other._run("pg_basebackup", "-d", primary, "-N", "-c", "fast", *["-R"] * is_standby)
        other.start()
        try:
            yield other
        finally:
            other.crash()


def find_pgbouncer():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


@contextmanager
def pgbouncer(server):
    """In transaction mode, with one connection to the server for all its clients. Yields a URL."""
    (port,) = free_ports(1)
    (server.folder / "users").write_text(f'"cleaner" "{PASSWORD}"\n')
    (server.folder / "pgbouncer.ini").write_text(
        f"[databases]\npooled = host=127.0.0.1 port={server.port} dbname=postgres\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = scram-sha-256\nauth_file = users\n"
        "pool_mode = transaction\ndefault_pool_size = 1\n"
    )
    command = [find_pgbouncer(), "--quiet", "pgbouncer.ini"]
    pooler = subprocess.Popen(command, cwd=server.folder, user=server.user)
    try:
        wait_for(port)
        yield f"postgresql://cleaner:${{env:TEST_PASSWORD}}@127.0.0.1:{port}/pooled"
    finally:
        pooler.kill()
        pooler.wait()


def wait_for(port):
    for _ in range(1200):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)


class SqliteFile:
    """Has the `url` and `sql` of a `PostgresServer`."""

    def __init__(self, path):
        self.path, self.url = path, f"sqlite:///{path}"

    def sql(self, statement):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            if statement.startswith("SELECT"):
                return connection.execute(statement).fetchall()
            return connection.executescript(statement) and None


def either_database(request, tmp_path):
    """For a fixture with the params "sqlite" and "postgres"."""
    if request.param == "sqlite":
        return SqliteFile(tmp_path / "data.db")
    return request.getfixturevalue("postgres")


def at(database, options):
    """A source or an output, as a config has it."""
    return f'{{url: "{getattr(database, "url", database)}", {options}}}'


def publish(database, columns, declared=None, proof=None, upsert=None, then=None, **output):
    """Write Arrow columns to `clean`, as a run without steps would, but in far less time.

    `then` is called before the commit.
    """
    import pyarrow as pa

    from gapwright.io import Declarations, Output, Publication, publish_output
    from gapwright.io.inference.tables import table_from_arrow
    from gapwright.io.proof import Proof

    rows = table_from_arrow(pa.table(columns), Declarations.parse({"columns": declared or {}}))
    settings = {"url": getattr(database, "url", database), "table": "clean"}
    target = Output.parse(settings | {"replace": "key" if upsert else "all"} | output)
    terms = {"upsert": upsert, "before_commit": then or (lambda: None)}
    publish_output(rows, Publication(target, proof=proof or Proof(len(rows)), **terms))


def upsert(database, columns, key=("id",), order_by=(), is_backfill=False, **options):
    """Upsert Arrow columns. Returns how many were inserted and updated, and the superseded rows."""
    from gapwright.io.upsert import Upsert

    terms = Upsert(tuple(key), tuple(order_by), is_backfill)
    publish(database, columns, upsert=terms, **options)
    return terms.inserted, terms.updated, terms.superseded.tolist()


def s3_settings(port):
    """Dummy keys, and no look-up of instance metadata or of the user's own profile."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


@contextmanager
def s3_server(folder, rights=None):
    """SeaweedFS. Yields the environment that a client needs. `rights` are by access key."""
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = ["weed", "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += ["-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-master.telemetry=false"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=50", "-volume.minFreeSpace=10MiB"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    settings = s3_settings(ports["s3.port"])
    if rights:
        secret = settings["AWS_SECRET_ACCESS_KEY"]
        identities = [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": own}
            for key, own in rights.items()
        ]
        Path(folder, "rights.json").write_text(json.dumps({"identities": identities}))
        command.append(f"-s3.config={folder}/rights.json")
    server = subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | settings,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        wait_for(ports["s3.port"])
        yield settings
    finally:
        server.kill()
        server.wait()
