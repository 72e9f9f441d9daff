"""Where Ollama has no model that takes tools, the first run offers to download one."""

import json
import threading

import pytest

from mcphost.errors import McphostError
from tests.support.model import Model

QUESTION = "Ollama has no model that takes tools. Download qwen3 (about 5.2 GB)?"
HALFWAY = [
    {"status": "pulling manifest"},
    {"status": "pulling aa", "digest": "sha256:aa", "total": 5_200_000_000},
    {"status": "pulling aa", "digest": "sha256:aa", "total": 5_200_000_000, "completed": 2_600_000_000},
]
THE_REST = [
    {"status": "pulling aa", "digest": "sha256:aa", "total": 5_200_000_000, "completed": 5_200_000_000},
    {"status": "pulling bb", "digest": "sha256:bb", "total": 1000, "completed": 1000},
    {"status": "verifying sha256 digest"},
    {"status": "writing manifest"},
    {"status": "success"},
]
FULL_DISK = {"error": "write /models/blobs/sha256-aa-partial: no space left on device"}


class EmptyOllama(Model):
    """It answers a pull with `steps`: lines of JSON, and functions of the request. An integer is a refusal."""

    def __init__(self, app, *steps):
        super().__init__("Hello from qwen3.")
        self.pages["/v1/models"] = {"object": "list", "data": None}
        self.steps = steps
        self.pulls = []
        self.hung_up = threading.Event()
        app.serve(self)
        app.configure(servers={}, providers={"ollama": {"base_url": f"{self.url}/v1"}})

    def handle(self, request):
        if request.route != "/api/pull":
            return super().handle(request)
        self.pulls.append(request.json)
        if isinstance(self.steps[0], int):
            return request.reply(self.steps[1], self.steps[0])
        request.open_stream("application/x-ndjson")
        for step in self.steps:
            if callable(step):
                step(request)
            else:
                request.chunk(json.dumps(step) + "\n")
        return request.chunk("")

    def wait_for_hang_up(self, request):
        request.connection.recv(1)
        self.hung_up.set()


def pull(app):
    reports = []
    app.use(lambda client: client.setup.pull_model("qwen3", reports.append))
    return reports


def test_a_yes_downloads_it_with_a_bar_and_the_chat_then_uses_it(app):
    bar_was_seen = threading.Event()
    ollama = EmptyOllama(app, *HALFWAY, lambda _: bar_was_seen.wait(30), *THE_REST)
    chat = app.terminal()
    chat.answer("y", QUESTION)
    chat.see("2.6/5.2 GB")
    bar_was_seen.set()
    chat.answer("y", "Use it from now on")
    chat.say("Hi")
    chat.see("Hello from qwen3.")
    assert ollama.pulls == [{"model": "qwen3"}]
    assert ollama.requests[0]["model"] == "qwen3"
    assert 'model = "ollama/qwen3"' in app.config_file.read_text()


def test_the_chat_outlives_a_no_a_full_disk_and_ctrl_c(app):
    ollama = EmptyOllama(app, *HALFWAY, FULL_DISK)
    chat = app.terminal()
    chat.answer("", QUESTION)
    chat.say("/model")
    assert ollama.pulls == []
    chat.answer("y", QUESTION)
    chat.see("because its disk is full. Free some space")

    ollama.steps = [*HALFWAY, ollama.wait_for_hang_up]
    chat.say("/model")
    chat.answer("y", QUESTION)
    chat.see("2.6/5.2 GB")
    chat.keys("\x03")
    chat.see("The download was stopped.")
    assert ollama.hung_up.wait(30)
    assert chat.leave() == 0


def test_ctrl_c_in_the_first_run_stops_the_download_and_the_command(app):
    ollama = EmptyOllama(app)
    ollama.steps = [*HALFWAY, ollama.wait_for_hang_up]
    command = app.terminal("ask", "Hi")
    command.answer("y", QUESTION)
    command.see("2.6/5.2 GB")
    command.keys("\x03")
    assert command.finish() == 130
    assert "The download was stopped." in command.text
    assert not command.screen.cursor.hidden


def test_nothing_is_downloaded_without_a_terminal(app):
    ollama = EmptyOllama(app, *THE_REST)
    assert "ollama pull qwen3" in app.run("ask", "Hi", "--yes", input="y\n", code=2).stderr
    assert ollama.pulls == []


def test_progress_adds_up_the_files(app):
    EmptyOllama(app, *HALFWAY, *THE_REST)
    last = pull(app)[-1]
    assert (last.done, last.total) == (5_200_001_000, 5_200_001_000)


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([HALFWAY[0], {"error": "pull model manifest: no such host"}], "pull model manifest: no such host. To try"),
        ([400, {"error": "invalid model name"}], "invalid model name"),
        ([502, "<html>Bad gateway</html>"], r"could not be read \(HTTP 502\)"),
        (HALFWAY, "ended before the download did"),
        ([*HALFWAY, lambda request: request.drop()], "the connection to it failed"),
    ],
)
def test_a_failed_download_says_why(app, steps, said):
    EmptyOllama(app, *steps)
    with pytest.raises(McphostError, match=said):
        pull(app)
