"""A password or a token shows nowhere, whatever goes wrong."""

import base64
import os
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import quote

import fsspec
import psycopg
import pytest
from support import table
from support.prefect_servers import everything_in, webhook
from support.services import PASSWORD, at

import gapwright
from gapwright import ConfigError, GapwrightError
from gapwright.cli.terminal import Terminal
from gapwright.config import load_config
from gapwright.io import Source

HEAD, TAIL = "Zq7head", "Xk9tail"


def whole_story(error):
    """Its traceback, and all that any error behind it says."""
    told = traceback.format_exception(error)
    while error is not None:
        told += [str(error), repr(error), repr(vars(error))]
        error = error.__cause__ or error.__context__
    return "\n".join(told)


def story_of_refusal(address, clue, **options):
    """It must come before any connection, since part of a password could be taken for the host."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(psycopg, "connect", lambda *_, **__: pytest.fail("connected"))
        patch.setattr(fsspec, "url_to_fs", lambda *_, **__: pytest.fail("connected"))
        with pytest.raises(ConfigError, match=clue) as caught:
            gapwright.read(address, **options)
    return whole_story(caught.value)


def files_of_runs(project):
    paths = [path for path in project.folder.glob("runs/**/*") if path.is_file()]
    assert {"run.json", "config.yaml", "report.html"} <= {path.name for path in paths}
    return str(b"".join(path.read_bytes() for path in paths))


def assert_no_fragment(text):
    assert HEAD.lower() not in text.lower() and TAIL.lower() not in text.lower()


@pytest.fixture
def owner(postgres):
    """Sets a user's password, and gives a URL that has it without any encoding."""
    postgres.sql("DROP ROLE IF EXISTS owner; CREATE ROLE owner LOGIN")

    def url_with(password):
        postgres.sql(f"ALTER ROLE owner PASSWORD '{password}'")
        return f"postgresql://owner:{password}@127.0.0.1:{postgres.port}/postgres"

    return url_with


@pytest.mark.parametrize("middle", ["/", "@", "%zz", "%ff", "/a?b", "@a/b", "@a?b", " "])
def test_a_url_whose_password_is_not_encoded_stops_without_it(owner, monkeypatch, middle):
    url = owner(password := HEAD + middle + TAIL)
    monkeypatch.setenv("DB", url)
    assert_no_fragment(story_of_refusal("${env:DB}", "Percent-encode the password", table="t"))

    monkeypatch.setenv("DB", url.replace(password, quote(password, safe="")))
    monkeypatch.setenv("P", password)
    for address in ("${env:DB}", url.replace(password, "${env:P}")):
        assert gapwright.read(address, query="SELECT 1 AS n").n[0] == 1


@pytest.mark.parametrize("middle", "#?:&")
def test_a_password_that_libpq_reads_whole_works(owner, monkeypatch, middle):
    monkeypatch.setenv("DB", owner(HEAD + middle + TAIL))
    assert gapwright.read("${env:DB}", query="SELECT 1 AS n").n[0] == 1


@pytest.mark.parametrize(
    "url",
    [
        f"mysql://me:{HEAD}@127.0.0.1/db",
        f"postgresql://me:{HEAD}",
        f"postgresql://me:1/{HEAD}@127.0.0.1/db",
        f"host=127.0.0.1 password={HEAD} {TAIL}",
        f"postgresql://127.0.0.1/db?sslpassword={HEAD}&{TAIL}",
    ],
)
def test_no_part_of_a_url_that_libpq_refuses_is_quoted(monkeypatch, url):
    monkeypatch.setenv("DB", url)
    assert_no_fragment(story_of_refusal("${env:DB}", "valid URL", table="t"))


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://127.0.0.1/db?sslpassword=@",
        "postgresql://127.0.0.1/db?sslmode=require&SSLPassword=@",
        "postgresql://127.0.0.1/db?pass%77ord=@",
        "postgresql://127.0.0.1/db?oauth_client_secret=@",
        "postgresql://me:a/@#b|127.0.0.1/db",
        "postgresql://me|site:@|127.0.0.1/db",
        "postgresql://me:${env:P}@|127.0.0.1/db",
        "${env:DB}?password=@",
        "https://127.0.0.1/a.csv?access_token=@",
        "https://127.0.0.1/a.csv?X-Amz-Security-Token=@",
        "https://127.0.0.1/a.csv?X-Goog-Signature=@&a=1",
        "https://127.0.0.1/a.csv?apiKey=@",
        "zip://a.csv::sftp://me:@|127.0.0.1/a.zip",
    ],
)
def test_a_literal_secret_is_a_config_error_that_does_not_echo_it(address):
    address = address.replace("@", HEAD).replace("|", "@")
    options = {} if ".csv" in address else {"table": "t"}
    assert_no_fragment(story_of_refusal(address, r"Write \$\{env:NAME\}", **options))


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://me:${env:P}@127.0.0.1:5432/db?sslkey=a.key&passfile=p&application_name=a@b",
        "postgresql://${env:USER}@127.0.0.1/db?sslpassword=${env:A}${env:B}&require_auth=md5",
        "abfs://container@account/a.csv?version=2&design=3",
        "https://127.0.0.1/a.csv?X-Amz-Credential=id&X-Amz-Signature=${env:S}",
        "exports/?&token=a/*.csv",
    ],
)
def test_other_options_are_no_secrets(address):
    given = {"path": address} if ".csv" in address else {"url": address, "table": "t"}
    assert Source.parse(given).address == address


@pytest.mark.parametrize(
    ("extra", "params"),
    [
        (f"notify: {{webhook: 'https://127.0.0.1/hook?key={HEAD}'}}", {}),
        (f"notify: 'https://127.0.0.1/hook?token={HEAD}'", {}),
        ("notify: {webhook: 'https://127.0.0.1/hook?sig=${s}'}\nparams: {s: ''}", {"s": HEAD}),
        ("notify: {webhook: '${u}'}\nparams: {u: ''}", {"u": f"https://me:{HEAD}@127.0.0.1/"}),
    ],
)
def test_a_secret_in_a_webhook_or_a_parameter_is_not_echoed(project, extra, params):
    with pytest.raises(ConfigError, match="notify") as caught:
        load_config(project.write(table(x="1"), extra=extra), params)
    assert_no_fragment(str(caught.value) + "".join(traceback.format_exception(caught.value)))


class Files(BaseHTTPRequestHandler):
    """Serves one table to the right password and token, and quotes any other request."""

    def do_GET(self):
        given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        is_right = (given.decode(), self.path) == (f"me:{HEAD}/@#", f"/a.csv?token={TAIL}")
        body = b"x\n1\n"
        self.send_response(*[200] if is_right else [403, f"Not {self.path} for {given.decode()}"])
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Type", "text/csv")
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def file_url(monkeypatch):
    monkeypatch.setenv("P", f"{HEAD}/@#")
    monkeypatch.setenv("T", TAIL)
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://me:${{env:P}}@127.0.0.1:{server.server_port}/a.csv?token=${{env:T}}"
        server.shutdown()


def test_a_file_url_works_and_keeps_its_secrets(project, file_url, monkeypatch):
    source = f'{{path: "{file_url}", format: csv}}'
    project.run("", source=source)
    assert project.column("x") == "1"
    told = ""
    for token, address in [(f"{TAIL} é/+", source), (TAIL, f'"{file_url}"'), (f"a#{TAIL}", source)]:
        monkeypatch.setenv("T", token)
        with pytest.raises(GapwrightError) as caught:
            project.run("", source=address)
        told += whole_story(caught.value)
    with pytest.raises(GapwrightError) as caught:
        project.run(table(x="1"), output=source)
    assert_no_fragment(told + whole_story(caught.value) + files_of_runs(project))


@pytest.mark.parametrize("middle", "/#?")
def test_a_whole_file_url_with_a_broken_password_stops_without_it(monkeypatch, middle):
    monkeypatch.setenv("URL", f"https://me:{HEAD}{middle}{TAIL}@127.0.0.1/a.csv")
    assert_no_fragment(story_of_refusal("${env:URL}", "Percent-encode the password", format="csv"))


def test_an_unexpected_error_keeps_secrets_out_of_its_traceback(file_url, capsys):
    resolved = Source.parse({"path": file_url}).resolved
    with Terminal(verbose=True).reporting_errors():
        raise RuntimeError(f"{resolved} refused {os.environ['P']!r}")
    shown = capsys.readouterr().err
    assert "Traceback" in shown and "refused '***'" in shown
    assert_no_fragment(shown)


def test_the_password_reaches_no_terminal_record_report_notice_or_prefect(project, postgres):
    postgres.sql("CREATE TABLE raw (x int); INSERT INTO raw VALUES (1)")
    urls = {"good": postgres.url, "wrong": postgres.url.replace("TEST_PASSWORD", "WRONG")}
    for name, url in (urls | {"broken": "${env:DB}"}).items():
        (project.folder / f"{name}.yaml").write_text(
            f"source: {at(url, 'table: raw')}\noutput: {name}.csv\nsteps: []\n"
            "notify: {webhook: '${env:HOOK}'}\n"
        )
    with webhook() as (hook, notices):
        secrets = {"WRONG": HEAD, "DB": f"postgresql://127.0.0.1:{HEAD}/{TAIL}@/db", "HOOK": hook}
        configs = ["good.yaml", "wrong.yaml", "broken.yaml"]
        result = project.call("run", *configs, "--verbose", env=secrets)
    assert (result.returncode, len(notices)) == (3, 2)
    seen = result.stdout + result.stderr + files_of_runs(project) + str(notices)
    seen += everything_in(os.environ["PREFECT_HOME"])
    assert "Check the user, the password" in seen and "Percent-encode" in seen
    assert_no_fragment(seen)
    assert PASSWORD not in seen and quote(PASSWORD, safe="") not in seen
