"""A loaded Prefect server answers 503 and drops connections. A mock on loopback does both."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from support.prefect_servers import Api


@pytest.fixture
def overloaded():
    """A server's address, and its answers to come: a status, or None to hang up. Then 200."""
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if status := answers.pop(0) if answers else 200:
                self.send_response(status)
                self.send_header("Retry-After", "0")
                self.end_headers()
                self.wfile.write(b"true")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", answers
        server.shutdown()


def test_a_server_that_is_busy_at_first_is_used(overloaded):
    from gapwright.flows.connection import connected  # Late, so that Prefect has its own home.
    from prefect.settings import PREFECT_API_URL, temporary_settings

    address, answers = overloaded
    answers += [503, 503]
    with temporary_settings({PREFECT_API_URL: f"{address}/api"}), connected():
        assert answers == []


def test_the_tests_own_client_tries_again_too(overloaded):
    address, answers = overloaded
    answers += [503, None]
    assert (Api(address).get("/health"), answers) == (True, [])
