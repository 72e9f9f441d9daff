"""Each test gets a home, a working folder and an environment of its own, and may leave no process behind."""

import asyncio
import gc
import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import pytest
import tomli_w

import mcphost
from mcphost.cli.exit_codes import exit_code
from mcphost.store import Store
from tests.support import tools
from tests.support.model import Model
from tests.support.terminal import Terminal
from tests.support.web import free_port, listening, until

SERVERS = Path(__file__).parent / "servers"
COMMAND = str(Path(sys.executable).with_name("mcphost"))


def pytest_configure():
    # A shell starts a background job with Ctrl-C ignored, and each command that a test starts would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # `nohup` does the same with a hang-up. A handler that does nothing still spares this process, and is not inherited.
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


def pytest_collection_finish():
    # What has been imported stays for good, so the collector need not go through it again and again.
    gc.freeze()
    gc.set_threshold(20_000)


class App:
    command = COMMAND

    def __init__(self, root, stack):
        self.root, self.stack = root, stack
        self.home, self.folder, self.ledger_file = root / "home", root / "work", root / "ledger.jsonl"
        self.config_file = self.home / "config.toml"
        self.home.mkdir()
        self.folder.mkdir()
        # A port that this test holds and that refuses connections, so that no real model server is ever found.
        holder = stack.enter_context(socket.socket())
        holder.bind(("127.0.0.1", 0))
        self.nowhere = f"http://127.0.0.1:{holder.getsockname()[1]}"
        self.model = None
        self._older_processes = set(psutil.pids())

    def stub(self, entry=None, **options):
        options = json.dumps({"ledger": str(self.ledger_file)} | options)
        return {"command": sys.executable, "args": ["-S", str(SERVERS / "stub.py"), options]} | (entry or {})

    def modern(self, *kept):
        return {"command": sys.executable, "args": [str(SERVERS / "modern.py"), "stdio", "0", *kept]}

    def modern_at(self, transport, *kept):
        port = free_port()
        self.start([sys.executable, SERVERS / "modern.py", transport, str(port), *kept], port)
        if transport == "sse":
            return {"url": f"http://127.0.0.1:{port}/sse"}
        return {"url": f"http://127.0.0.1:{port}/mcp"}

    def start(self, command, port, **env):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = self.stack.enter_context(subprocess.Popen(command, env=os.environ | env, **quiet))
        self.stack.callback(process.kill)
        until(lambda: listening(port))
        return process

    def serve(self, web):
        return self.stack.enter_context(closing(web))

    def configure(self, *script, servers=None, provider=None, via="mock", **settings):
        """Write the user's config. With a script, the model is a mock that follows it."""
        providers = {name: {"base_url": self.nowhere} for name in ("ollama", "llamacpp", "vllm", "lmstudio")}
        if script:
            self.model = self.serve(Model(*script))
            providers[via] = {"base_url": f"{self.model.url}/v1"} | (provider or {})
            settings.setdefault("model", f"{via}/m")
        providers |= settings.pop("providers", {})
        if servers is None:
            servers = {"s": self.stub()}
        settings |= {
            "mcpServers": servers,
            "providers": providers,
            "registry_url": settings.get("registry_url", self.nowhere),
        }
        self.config_file.write_text(tomli_w.dumps(settings))
        return self.model

    def run(self, *words, code=0, input="", **env):
        """Run the installed command, and check its exit code."""
        done = subprocess.run(
            [COMMAND, *map(str, words)], input=input, capture_output=True, encoding="utf-8", env=os.environ | env
        )
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        assert "This is a bug" not in done.stderr
        done.stderr = re.sub(r".* is still starting.*\n", "", done.stderr)  # which a busy machine alone can cause
        return done

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--json", **options).stdout)

    def spawn(self, *words, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = self.stack.enter_context(subprocess.Popen([COMMAND, *map(str, words)], text=True, **pipes | options))
        self.stack.callback(process.kill)
        return process

    def terminal(self, *words, columns=100, **env):
        return self.serve(Terminal([COMMAND, *map(str, words)], os.environ | env, self.folder, columns))

    def open(self, **options):
        return mcphost.open_host(**options)

    def use(self, act, **options):
        """Await `act(client)` on a client of its own. It takes a tenth of the time of a command."""

        async def use():
            async with mcphost.Client(mcphost.Options(**options)) as client:
                return await act(client)

        return asyncio.run(use())

    def call(self, server, tool, arguments=None, *, code=0, **options):
        """Call through the Python API, and check the exit code that the outcome stands for."""
        call = self.use(lambda client: client.call(server, tool, arguments), **options)
        assert exit_code([call.failure]) == code, call
        return call

    def ask(self, prompt, *, code=0, resume=None, **options):
        """Ask through the Python API, and check the exit code that the answer stands for."""
        answer = self.use(lambda client: client.ask(prompt, resume=resume), **options)
        assert exit_code([answer.error]) == code, answer
        return answer

    def ledger(self, key="tool"):
        """What the stubs themselves recorded."""
        if not self.ledger_file.exists():
            return []
        lines = self.ledger_file.read_text().splitlines()
        return [entry for entry in map(json.loads, lines) if key in entry]

    def ran(self):
        return [(entry["tool"], entry["arguments"]) for entry in self.ledger()]

    def audit(self, *words):
        """The audit log. With any words, it is read by the command."""
        if words:
            lines = self.run("audit", "--json", *words).stdout.splitlines()
        else:
            with closing(Store()) as store:
                lines = list(store.audit.entries(None, None, None, None, None))
        return [json.loads(line) for line in lines]

    def processes(self):
        """The live stubs of this test, and their children."""
        found = []
        for pid in sorted(set(psutil.pids()) - self._older_processes):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if str(self.ledger_file) in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = content.encode()
        path.write_bytes(content)
        return path


@pytest.fixture(autouse=True)
def no_secrets_of_other_tests(monkeypatch):
    """A process masks every secret that it has ever seen."""
    monkeypatch.setattr("mcphost.secrets._replacements", {})


@pytest.fixture
def app(tmp_path, monkeypatch):
    with ExitStack() as stack:
        app = App(tmp_path.resolve(), stack)
        for name in os.environ.keys() - {"PATH", "PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        environment = {"HOME": app.root, "MCPHOST_HOME": app.home, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
        for name, value in (environment | tools.LOOPBACK_ONLY | {"BROWSER": "true"}).items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.chdir(app.folder)
        yield app
    until(lambda: not app.processes())


@pytest.fixture
def anyio_backend():
    return "asyncio"
