"""Git works in a sandbox as it does outside."""

import asyncio
import os
import subprocess

import pytest

from tests.support.sandbox import needs_a_sandbox, possible, probe, reading, value, writing
from tests.support.web import until

pytestmark = [pytest.mark.anyio, needs_a_sandbox]

RULES = '[approval]\nask = ["s:other"]\n[mcpServers.time]\ncommand = "uvx"\nargs = ["mcp-server-time"]\n'


@pytest.fixture
def repository(app, monkeypatch):
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    subprocess.run(["git", "init", "-q"], check=True)
    app.configure(servers={"s": probe(app, {"write": [str(app.folder)]})})
    return app


def git(*words):
    return f"__import__('subprocess').check_output({['git', *words]}, text=True)"


async def test_a_commit_has_the_users_name_and_leaves_out_what_they_ignore(repository):
    app = repository
    app.write("../.gitconfig", '[user]\nname = "Zoë \\"Z\\" Li"\nemail = z@home.test\n[github]\ntoken = hunter2\n')
    app.write("../.config/git/ignore", ".env\n")
    app.write(".env", "text")
    app.write("mcphost.toml", RULES)
    subprocess.run(["git", "config", "user.email", "z@work.test"], check=True)
    async with app.open() as host:
        await value(host, git("add", "."))
        await value(host, git("commit", "-m", "One"))
        assert "hunter2" not in await value(host, git("config", "--list"))
        assert await value(host, git("status", "--short")) == ""
    shown = subprocess.check_output(["git", "show", "--name-only", "--format=%an <%ae>"], text=True)
    assert shown.split("\n") == ['Zoë "Z" Li <z@work.test>', "", "mcphost.toml", ""]


async def test_a_repositorys_own_settings_open_no_file(repository):
    key = repository.write("../key", "text")
    subprocess.run(["git", "config", "core.excludesFile", key], check=True)
    async with repository.open() as host:
        assert not await possible(host, reading("/sandbox/gitignore"), reading(key))


async def test_other_work_goes_on_while_git_is_asked(repository, monkeypatch):
    waiting = "#!/bin/sh\necho > ../asked\nuntil [ -e ../answer ]; do sleep 0.01; done"
    slow_git = repository.write("../bin/git", waiting)
    slow_git.chmod(0o755)
    monkeypatch.setenv("PATH", f"{slow_git.parent}:{os.environ['PATH']}")
    async with repository.open() as host:
        call = asyncio.create_task(value(host, "1"))
        await asyncio.to_thread(until, (repository.root / "asked").exists)
        repository.write("../answer", "")
        assert await call == 1


async def test_a_projects_file_can_be_read_but_not_changed(repository):
    repository.write("mcphost.toml", RULES)
    changes = [writing("mcphost.toml"), "os.rename('mcphost.toml', 'moved')", "os.remove('mcphost.toml')"]
    async with repository.open() as host:
        assert await possible(host, reading("mcphost.toml"), *changes) == [reading("mcphost.toml")]


@pytest.mark.parametrize("line", ['env = { ANY = "a8s7d6f8a7s6df8a7sd6f" }', "# password = hunter22"])
async def test_a_projects_file_that_may_hold_a_secret_is_hidden(repository, line):
    repository.write("mcphost.toml", RULES + line)
    async with repository.open() as host:
        assert not await possible(host, reading("mcphost.toml"), writing("mcphost.toml"))


async def test_nothing_stands_in_for_a_missing_projects_file(repository):
    async with repository.open() as host:
        await host.tools()
        assert os.listdir() == [".git"]
