"""`gapwright serve` in another process, on a project's `configs` folder."""

import os
import re
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from support import finished
from support.prefect_servers import Api, wait_for

# The command, but looking for new runs more often. It prepares its process before Prefect loads.
IMPATIENT_COMMAND = """
    from gapwright.cli import main, scheduling

    def prepare_process(verbose, real=scheduling.prepare_process):
        real(verbose)
        from gapwright.flows import runner
        runner._POLL_SECONDS /= 10

    scheduling.prepare_process = prepare_process
    main()
"""


class Service:
    def __init__(self, project, env, received):
        self.project, self.env, self.received = project, env, received
        self.home = Path(env["PREFECT_HOME"])

    @property
    def is_running(self):
        return self.process.poll() is None

    def start(self, **env):
        arguments = "serve", "configs", "--port=0"
        self.process = self.project.start(*arguments, code=IMPATIENT_COMMAND, env=self.env | env)
        self.greeting = ""
        while "Ctrl-C" not in self.greeting:
            line = self.process.stdout.readline()
            assert line, self.process.stderr.read()
            self.greeting += line
        self.password = env.get("PREFECT_SERVER_API_AUTH_STRING") or (
            Path(re.search(r"log in, .* is in (.*)", self.greeting)[1]).read_text().strip()
        )
        self.api = Api(re.search(r"http://\S+", self.greeting)[0], self.password)

    def call(self, *arguments, code=None, **env):
        return self.project.call(*arguments, code=code, env=self.env | env)

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def facts(self, what):
        """About each of its processes, some of which may end meanwhile."""
        for process in self.family():
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                yield process, getattr(process, what)()

    def notices(self, name):
        return [notice for _, notice in self.received if notice["dataset"] == name]

    def stop(self, how):
        family = self.family()
        self.process.send_signal(how)
        result = finished(self.process)
        assert self.password.partition(":")[2] not in self.greeting + result.stdout + result.stderr
        wait_for(lambda: not any(map(is_alive, family)), 30)
        return result

    @contextmanager
    def stuck_run(self, name):
        """Yields a run that has reached its source, and the process that it is in."""
        flow_run = self.api.start(name)
        writer = wait_for(self._pipe_once_read)
        process = next(each for each, env in self.facts("environ") if flow_run in env.values())
        try:
            yield flow_run, process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
            wait_for(lambda: not is_alive(process))
            os.close(writer)

    def _pipe_once_read(self):
        with suppress(OSError):  # Nobody has it open yet.
            return os.open(self.project.folder / "in" / "pipe", os.O_WRONLY | os.O_NONBLOCK)

    def records(self, name):
        return [record for record in self.project.records() if record["name"] == name]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
