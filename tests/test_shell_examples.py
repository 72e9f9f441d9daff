"""The commands that the manual shows, run by a shell from the pages' own text."""

import json
import re

import pytest

from tests.servers.stub import tool
from tests.support import remote
from tests.support.manual import PAGES, blocks, install, install_npx, page, shell
from tests.support.model import Model
from tests.support.registry import Registry
from tests.test_batch_attachments import PNG, PRICES

# By a part of the command. Of these, only the names of the options are checked here.
NOT_RUN = {
    "python3 -m venv": "It installs mcphost, as .ci/run and test_install.py do.",
    "-p sorting": "test_triage_job.py runs it from the page.",
    "mcphost --resume": "It needs a person to choose, or to fill in the ID.",
    "--conversation ID": "It needs a person to fill in the ID.",
    "mcphost login": "It needs a person with a browser.",
    "--sandbox --": "In a sandbox, the real npx would fetch the package.",
    "--network example.com": "In a sandbox, the real uvx would fetch the package.",
    "rm -r ": "It removes the copy that such a fetch leaves.",
}
# GNU parallel may be missing. This does what it does with `COMMAND ::: 1 2 3 4`.
PARALLEL = """all="$*"; for n in ${all#*:::}; do $(echo "${all%:::*}" | sed "s/{}/$n/g") || exit; done"""
SERVERS_OF_PAGE = {"approvals.md": ["files"], "batch.md": ["files"], "profiles.md": ["tickets", "git"]}
TESTED_APART = {"first-steps.md", "batch.md", "conversations.md", "sandbox.md", "scripting.md"}
SOURCES = {path.name: path.read_text() for path in PAGES if blocks("sh", path.read_text())}


def commands(text):
    script = "".join(blocks("sh", text))
    return script.replace("\\\n", "").splitlines()


def is_run(command):
    return not any(part in command for part in NOT_RUN)


def reply(body):
    """It matches the schema of the example that asks."""
    if "primes" in str(body["messages"]):
        return "[2, 3, 5]"
    return "{}"


def set_up_a_reader(app, name):
    """A home with what the page takes for granted. Every server and address in it is a stand-in."""
    stub = app.stub(tools=[tool("list_directory", {"path": "string"}), tool("write_file", {"path": "string"})])
    install_npx(app, stub["command"], *stub["args"])
    install(app, "uvx", 'exec npx -y "$@"')
    install(app, "git", "echo '+ a line'")

    servers = dict.fromkeys(SERVERS_OF_PAGE.get(name, ()), stub)
    if name == "remote.md":
        servers["weather"] = {"url": remote.serve(app).url}

    model = app.serve(Model(reply))
    mock = {"base_url": f"{model.url}/v1", "api": "chat", "pdf": True} | PRICES
    providers = dict.fromkeys(("anthropic", "ollama", "llamacpp", "vllm", "lmstudio"), mock)
    providers["anthropic"] = mock | {"prices": {"claude-haiku-4-5": {"input": 1, "output": 5}}}
    registry_url = app.serve(Registry()).url
    app.configure(servers=servers, providers=providers, model="vllm/m", registry_url=registry_url)
    if name == "profiles.md":
        (profile,) = blocks("toml", SOURCES[name])
        app.config_file.write_text(app.config_file.read_text() + profile)

    app.config_file.with_name("triage.json").write_text('{"type": "object"}')
    app.write("questions.txt", "One?\nTwo?\n")
    app.write("tickets.csv", "prompt\nIt is broken.\n")
    app.write("receipt.jpg", PNG)
    app.write("terms.pdf", b"%PDF-1.4\n")
    app.write("../.cursor/mcp.json", json.dumps({"mcpServers": {"from-cursor": stub}}))
    app.write("../notes/tea.md", "Buy tea.")


def run_page(app, name):
    """What each command printed."""
    set_up_a_reader(app, name)
    elsewhere = remote.serve(app).url
    printed = {}
    for command in filter(is_run, commands(SOURCES[name])):
        script = command.replace("https://example.com", elsewhere)
        printed[command] = shell(app, f"export EDITOR=true DOCS_TOKEN=made-up; {script}")
    return printed


@pytest.mark.parametrize("name", sorted(SOURCES.keys() - TESTED_APART))
def test_the_commands_of_a_page_succeed(app, name):
    run_page(app, name)


def test_the_commands_for_a_shell_succeed(app):
    # Starting the demo servers anew for each command would take most of the time. The page ends by stopping them.
    app.stack.callback(app.run, "stop")
    app.run("--demo", "call", "calc", "add", "a=1", "b=1", "--keep-alive", "600")
    app.run("--demo", "call", "notes", "add_note", "text=hi", "--keep-alive", "600")
    printed = run_page(app, "scripting.md")
    assert printed["mcphost --demo call calc add a=3 b=2"] == "5\n"


def test_the_commands_for_conversations_succeed_once_there_is_one(app):
    app.configure("Hello.", servers={}, via="vllm")
    app.run(input="Hi\n")
    run_page(app, "conversations.md")


def test_the_commands_for_batches_succeed_and_print_the_record_that_is_shown(app):
    install(app, "parallel", PARALLEL)
    printed = run_page(app, "batch.md")
    (record,) = [output for command, output in printed.items() if command.endswith("batch -")]
    assert json.loads(record) == json.loads(blocks("json", SOURCES["batch.md"])[0])


def test_the_commands_that_are_not_run_name_real_options():
    reference = page("commands.md")
    for command in commands("".join(SOURCES.values())):
        if command.startswith("mcphost") and not is_run(command):
            options = re.findall(r"--[a-z-]+", command)
            assert [option for option in options if f"{option} " not in reference] == []
