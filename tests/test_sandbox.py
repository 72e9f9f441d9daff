"""What a server in a sandbox can and cannot read, write and reach."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from mcphost import platform
from mcphost.config.sandbox import reaches_no_further
from mcphost.config.settings import SandboxSettings
from mcphost.servers.sandbox.program import Program
from mcphost.servers.sandbox.view import View
from tests.support.sandbox import PROBE, attempt, needs_a_sandbox, possible, probe, reading, value, writing
from tests.support.web import Web, until

pytestmark = [pytest.mark.anyio, needs_a_sandbox]


class Site(Web):
    def handle(self, request):
        request.reply("hello")


def denying(*paths):
    return {"deny": [{"tool": "s:other", "args": {"path": str(path)}} for path in paths]}


def connecting(port):
    return f"socket.create_connection(('127.0.0.1', {port})).close()"


async def test_by_default_it_has_nothing_of_the_users(app, monkeypatch):
    key = app.write("../.ssh/id", "key")
    note = app.write("note", "text")
    site = app.serve(Site())
    local = app.stack.enter_context(socket.socket(socket.AF_UNIX))
    local.bind(f"\0mcphost-test-{os.getpid()}")
    local.listen()
    monkeypatch.setenv("HTTPS_PROXY", "http://me:password@127.0.0.1:1")
    monkeypatch.setenv("DISPLAY", ":99")
    app.configure(servers={"s": probe(app, {}, env={"TOKEN": "made-up-token"})})
    async with app.open() as host:
        assert not await possible(
            host,
            *map(reading, [key, note, app.config_file]),
            *map(writing, [note, "new", "/new", PROBE]),
            connecting(site.port),
            f"socket.socket(socket.AF_UNIX).connect({local.getsockname()!r})",
            "os.stat('/etc/shadow')",
            "os.listdir('/run')",
            "open('/dev/tty')",
        )
        assert await value(host, "os.getcwd()") == str(app.folder)
        assert await value(host, "[name for name in os.listdir('/proc') if name.isdigit()]") == ["1", "2"]
        assert await value(host, "len(os.listdir('/proc/self/fd'))") == 4  # with the one that lists them
        assert await value(host, "[os.statvfs(path).f_flag & os.ST_RDONLY for path in ('/usr', '/proc/sys')]") == [1, 1]
        assert "CapEff:\t0000000000000000" in await value(host, reading("/proc/self/status"))
        env = await value(host, "dict(os.environ)")
        assert env.keys() == {"HOME", "TMPDIR", "PATH", "LANG", "TERM", "PWD", "TOKEN"}
        assert not [process for process in app.processes() if "made-up-token" in " ".join(process.cmdline())]

        await value(host, "[(Path.home() / 'kept').write_text('yes'), Path('/tmp/gone').write_text('no')]")
        await host.servers.restart("s")
        assert await value(host, "(Path.home() / 'kept').read_text()") == "yes"
        assert not await possible(host, reading("/tmp/gone"))


@pytest.mark.parametrize("uid", [0, 61234])
def test_root_and_an_ordinary_user_are_confined_alike(app, uid):
    key = app.write("../.ssh/id", "key")
    app.configure(servers={"s": probe(app, {"write": [str(app.folder)]})})
    code = f"[os.getuid(), os.path.exists({str(key)!r}), {writing('out')}, os.access('/usr', os.W_OK)]"
    as_that_user = ["bwrap", "--unshare-user", "--uid", str(uid), "--dev-bind", "/", "/", "--tmpfs", "/tmp"]
    if uid == 0:
        as_that_user += ["--cap-add", "ALL"]
    for path in {str(app.root), *filter(os.path.isdir, [*sys.path, sys.prefix, str(PROBE.parents[2])])}:
        as_that_user += ["--bind", path, path]
    done = subprocess.run([*as_that_user, app.command, "call", "s", "run", f"code={code}"], capture_output=True)
    assert json.loads(done.stdout or "null") == [uid, False, 3, False], done.stderr
    assert os.listdir(app.folder) == ["out"]


async def test_it_gets_the_paths_that_are_named_and_no_more(app, monkeypatch):
    outside = app.write("outside", "text")
    book = app.write("books/book", "text")
    fixed = app.write("notes/deep/fixed/file", "text")
    (app.folder / "notes/way-out").symlink_to(outside)
    (app.root / "shelf").symlink_to("work/books")
    monkeypatch.setenv("NOTES", str(app.folder / "notes"))
    app.configure(servers={"s": probe(app, {"read": ["~/shelf", "${NOTES}/deep/fixed"], "write": ["../work/notes"]})})
    allowed = [reading(book), reading(app.root / "shelf/book"), reading(fixed), writing("notes/new")]
    refused = [writing(book), writing(fixed), reading(outside), reading("notes/way-out")]
    async with app.open() as host:
        assert await possible(host, *allowed, *refused, "os.rename('notes/deep', 'notes/moved')") == allowed
    assert (app.folder / "notes/new").read_text() == "new"


async def test_an_argument_may_lead_to_a_named_folder_by_way_of_a_link(app):
    app.write("notes/a", "text")
    app.write("other/a", "text")
    (app.root / "linked").symlink_to("work")
    entry = probe(app, {"read": ["~/work/notes"]})
    entry["args"] += ["--root=${HOME}/linked/notes", "~/linked/other"]
    app.configure(servers={"s": entry})
    named, other = reading(app.root / "linked/notes/a"), reading(app.root / "linked/other/a")
    async with app.open() as host:
        assert await possible(host, named, other) == [named]


async def test_mcphosts_files_and_denied_places_stay_hidden_in_a_named_folder(app):
    secret = app.write("a/b/private/diary", "text")
    env = app.write(".env", "text")
    linked = app.write("real/key", "text")
    rules = denying("~/work/a/b/private/**", "~/work/{.env,later}", "~/work/x/y/z", "~/work/real/key")
    sockets = platform.socket_folder()
    app.configure(servers={"s": probe(app, {"write": ["~"], "read": [str(sockets.parent)]})}, approval=rules)
    before = set(app.folder.rglob("*"))
    async with app.open() as host:
        assert not await possible(
            host,
            *map(reading, [secret, env, linked, app.config_file]),
            *map(writing, [secret, env, app.config_file, app.home / "new", "later"]),
            "os.makedirs('x/y')",
            *(f"os.rename({name!r}, 'moved')" for name in ["a", "a/b", ".env", "later", "../home"]),
            "os.rename('../work', '../moved')",
            "os.link('.env', 'copy')",
            "os.rmdir('later')",
        )
        assert await value(host, f"os.listdir({str(app.home)!r})") == []
        assert await value(host, f"os.stat({str(sockets)!r}).st_dev") != sockets.stat().st_dev
        await value(host, writing("a/b/new"))
    assert set(app.folder.rglob("*")) - before == {app.folder / "a/b/new"}


async def test_a_call_that_fails_on_a_tilde_is_told_where_the_users_home_is(app):
    app.configure(servers={"s": probe(app)})
    async with app.open() as host:
        call = await attempt(host, "Path('~/notes').expanduser().relative_to('/work')")
    assert call.text.endswith(f"For the user's home folder, write {app.root}.")


async def test_a_child_that_has_closed_its_output_still_gets_time_to_save(app):
    app.configure(servers={"s": probe(app, {"write": ["~/work"]})})
    saving = "exec >&- 2>&-; trap 'sleep 0.2; echo > saved; exit' TERM; echo > ready; sleep 60 & wait"
    async with app.open() as host:
        await value(host, f"__import__('subprocess').Popen(['sh', '-c', {saving!r}]).pid")
        until((app.folder / "ready").exists)
    assert (app.folder / "saved").exists()


async def test_a_place_stays_hidden_until_the_last_sandbox_has_ended(app):
    writer = probe(app, {"write": ["~/work"]})
    servers = {"s": writer, "other": writer, "reader": probe(app, {"read": ["~/work"]})}
    app.configure(servers=servers, approval=denying("~/work/later"))
    async with app.open() as host:
        await host.call("reader", "run", {"code": "Path('/tmp/state').write_text('1')"})
        await host.servers.start()
        await host.servers.switch("other", on=False)
        assert not await possible(host, writing("later"))
        reader = await host.call("reader", "run", {"code": reading("/tmp/state")})
        assert not reader.failure
    assert not os.listdir(app.folder)


async def test_a_hidden_file_that_is_made_or_replaced_meanwhile_is_not_shown(app):
    env = app.write(".env", "old")
    app.configure(servers={"s": probe(app, {"read": ["~/work"]})}, approval=denying(env, "~/work/later"))
    async with app.open() as host:
        await host.servers.start()
        env.unlink()
        env.write_text("new")
        assert "PermissionError" in (await attempt(host, reading(env))).failure.message
        later = app.write("later", "text")
        assert "PermissionError" in (await attempt(host, reading(later))).failure.message


async def test_a_read_only_file_stays_so_after_it_is_replaced(app):
    fixed = app.write("fixed", "old")
    app.configure(servers={"s": probe(app, {"write": ["~/work"], "read": [str(fixed)]})})
    async with app.open() as host:
        await host.servers.start()
        app.write("saved", "new").replace(fixed)
        assert not await possible(host, writing(fixed))


async def test_a_new_deny_rule_counts_after_a_reload(app):
    env = app.write(".env", "text")
    servers = {"s": probe(app, {"read": ["~/work"]})}
    app.configure(servers=servers)
    async with app.open() as host:
        assert await possible(host, reading(env))
        app.configure(servers=servers, approval=denying(env))
        await host.reload()
        assert not await possible(host, reading(env))


@pytest.mark.parametrize(
    ("sandbox", "reason"),
    [
        ({"read": ["~/missing"]}, "does not exist"),
        ({"read": ["/"]}, "cannot show"),
        ({"read": ["${UNSET:-}"]}, "is empty"),
        ({"read": ["~/home/config.toml"]}, "must stay hidden"),
        ({"write": ["~/work/a"], "read": ["~/work/a/planted"]}, "a link that the server could change"),
        ({"write": ["~/work/b"]}, "could replace the link"),
    ],
)
async def test_a_sandbox_that_would_not_hold_is_refused(app, sandbox, reason):
    app.write("../.ssh/id", "key")
    for link in (app.folder / "a/planted", app.folder / "b/keys"):
        link.parent.mkdir()
        link.symlink_to(app.root / ".ssh")
    app.configure(servers={"s": probe(app, sandbox)}, approval=denying("~/work/b/keys/**"))
    async with app.open() as host:
        assert reason in (await attempt(host, "1")).failure.message


async def test_a_program_in_the_home_folder_brings_nothing_else_along(app):
    hidden = [app.write(f"../{name}", "text") for name in (".local/share/keyring", ".local/bin/other", "data.txt")]
    script = app.write("../.local/bin/server", f"#!{sys.executable} -S\n{PROBE.read_text()}")
    script.chmod(0o755)
    (app.root / ".local/bin/node").touch()
    app.configure(servers={"s": {"command": str(script), "args": [str(hidden[-1])], "sandbox": True}})
    async with app.open() as host:
        assert await possible(host, reading(script), *map(reading, hidden)) == [reading(script)]


async def test_a_virtual_environment_that_it_may_write_leads_to_no_file_of_the_users(app):
    private = app.write("../bin/deploy", "#!/bin/sh\n# password")
    private.chmod(0o755)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    Path("python3").symlink_to(private)
    with open(".venv/pyvenv.cfg", "a") as file:
        file.write(f"home = {app.folder}\n")
    shutil.copy(PROBE, "server.py")
    app.configure(
        servers={"s": {"command": ".venv/bin/python", "args": ["server.py"], "sandbox": {"write": ["~/work"]}}}
    )
    async with app.open() as host:
        assert not await possible(host, reading(private))


@pytest.mark.parametrize("denied", ["~/work/{ssl,share}/**", "~/work/**"])
async def test_a_denied_folder_is_not_shown_along_with_its_program(app, denied):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "."], check=True)
    private = [app.write(name, "text") for name in ("ssl/key", "share/diary", "../authority/key")]
    network = {"network": ["localhost:1"]}
    entry = probe(app, network, command="bin/python", env={"SSL_CERT_DIR": "~/authority"})
    app.configure(servers={"s": entry}, approval=denying(denied, "~/authority/**"))
    async with app.open() as host:
        assert not await possible(host, *map(reading, private))


async def test_a_link_in_place_of_its_certificates_shows_nothing(app):
    key = app.write("../.ssh/id", "key")
    authority = app.write("../authority.pem", "text")
    (app.folder / "planted.pem").symlink_to(key.parent)
    env = {"PIP_CERT": str(app.folder / "planted.pem"), "GIT_SSL_CAINFO": str(authority)}
    app.configure(servers={"s": probe(app, {"write": ["~/work"], "network": ["localhost:1"]}, env=env)})
    async with app.open() as host:
        assert await possible(host, reading(key), reading(authority)) == [reading(authority)]


async def test_it_cannot_change_the_env_file_that_its_next_start_reads(app):
    env = app.write(".env", "TOKEN=made-up-token")
    writer = probe(app, {"write": ["~/work"]}, env_file=str(env))
    app.configure(servers={"s": writer, "reader": writer | {"sandbox": {"read": ["~/work"]}}})
    async with app.open() as host:
        assert not await possible(host, writing(env), "os.remove('.env')")
        assert await value(host, "os.environ['TOKEN']") == "made-up-token"
        assert not (await host.call("reader", "run", {"code": reading(env)})).failure


@pytest.mark.parametrize(
    ("args", "shown"),
    [
        ("-u script data", ["script"]),
        ("-X utf8 server.py data", ["server.py"]),
        ("--env-file data server.py", ["server.py"]),
        (". data", []),
        ("-um server data", []),
        ("-um package server.py", []),
        ("-mserver data", []),
        ("run npm:server data", []),
    ],
)
def test_an_argument_that_is_not_its_script_opens_no_file(app, args, shown):
    files = [app.write(name, "text") for name in ("script", "server.py", "data")]
    view = View()
    Program(view, os.defpath, str(app.folder)).show_command([sys.executable, *args.split()])
    assert [file.name for file in files if view.is_mounted(str(file))] == shown


def test_making_a_read_only_part_writable_loosens_it():
    before = SandboxSettings(read=["/notes/fixed"], write=["/notes"])
    assert not reaches_no_further(SandboxSettings(write=["/notes"]), before)
    assert not reaches_no_further(SandboxSettings(write=["/notes/fixed/part"]), before)
    assert reaches_no_further(SandboxSettings(read=["/notes"], write=["/notes/other"]), before)


async def test_it_reaches_only_the_listed_hosts_and_a_refusal_names_the_line_to_add(app):
    listed, other = app.serve(Site()), app.serve(Site())
    sandbox = {"network": [f"127.0.0.1:{listed.port}"]}
    app.configure(servers={"s": probe(app, sandbox, env={"NO_PROXY": "*"}), "open": probe(app, {"network": True})})
    line = f'network = ["127.0.0.1:{listed.port}", "127.0.0.1:{other.port}"]'
    async with app.open() as host:
        assert await value(host, f"fetch({listed.url!r})") == "hello"
        assert not await possible(host, connecting(listed.port))
        assert line in (await attempt(host, f"fetch({other.url!r})")).failure.message
        assert line in host.servers.log("s")[-1]
        assert "network" not in (await attempt(host, "1 / 0")).failure.message
        assert not other.seen
        assert await value(host, "len(os.listdir('/proc/self/fd'))") == 4
        assert (await host.call("open", "run", {"code": f"fetch({other.url!r})"})).text == '"hello"'
