"""npx and uvx in a sandbox. With MCPHOST_TEST_INSTALLS=1, the real servers are fetched and run too."""

import base64
import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.support import tools
from tests.support.sandbox import PROBE, attempt, needs_a_sandbox, possible, reading, value, writing
from tests.support.web import Request, Web

pytestmark = [pytest.mark.anyio, needs_a_sandbox]

PASSWORD = "made-up-registry-password"
ALL_THAT_IT_HAS = "str([os.environ, [p.read_bytes() for p in Path('/sandbox').rglob('*') if p.is_file()]])"
INSTALL_SCRIPT = "{ env; cat /sandbox/*npmrc; ls -a $OLD_HOME; } > seen 2>&1; true"


class Download(Request):
    do_HEAD = Request.serve

    def send_file(self, data):
        self.reply(headers={"Content-Length": len(data), "Content-Type": "application/octet-stream"})
        if self.command == "GET":
            self.wfile.write(data)


class Registry(Web):
    """It has the probe as an npm package and as a wheel, for those who log in."""

    def __init__(self, app):
        super().__init__()
        self.server.RequestHandlerClass = Download
        script = INSTALL_SCRIPT.replace("$OLD_HOME", str(app.root))
        self.manifest = {"name": "probe", "version": "1.0.0", "bin": {"start": "run"}, "scripts": {"install": script}}
        files = {"package.json": json.dumps(self.manifest), "run": f"#!/usr/bin/env python3\n{PROBE.read_text()}"}
        self.tarball = tarball(files)

    def handle(self, request):
        if not request.headers.get("Authorization"):
            request.reply(status=401)
        elif request.path == "/probe":
            dist = {"tarball": f"{self.url}/probe.tgz", "shasum": hashlib.sha1(self.tarball).hexdigest()}
            request.reply({"name": "probe", "versions": {"1.0.0": self.manifest | {"dist": dist}}})
        elif request.path == "/probe.tgz":
            request.send_file(self.tarball)
        elif request.path == "/simple/probe/":
            request.reply('<a href="/probe-1-py3-none-any.whl">1</a>', headers={"Content-Type": "text/html"})
        elif request.path.endswith(".whl"):
            request.send_file(wheel())
        else:
            request.reply(status=404)


class Page(Web):
    def handle(self, request):
        request.reply("<html><body><p>hello</p></body></html>", headers={"Content-Type": "text/html"})


def tarball(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def wheel():
    files = {
        "probe.py": PROBE.read_text(),
        "probe-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: probe\nVersion: 1\n",
        "probe-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "probe-1.dist-info/entry_points.txt": "[console_scripts]\nprobe = probe:sys.exit\n",
        "probe-1.dist-info/RECORD": "",
    }
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return data.getvalue()


@pytest.fixture
def uvx(app, monkeypatch):
    monkeypatch.setenv("PATH", f"{sys.base_prefix}/bin:{os.environ['PATH']}")
    return str(tools.install_python("uv", "uv") / "uvx")


async def test_npx_installs_once_and_keeps_the_servers_and_the_registrys_secrets_apart(app, monkeypatch):
    tools.need(shutil.which("npx") and os.path.exists("/usr/bin/python3"), "npx and the system's Python")
    registry = app.serve(Registry(app))
    monkeypatch.setenv("npm_config_fetch_retries", "0")
    monkeypatch.setenv("NPM_TOKEN", PASSWORD)
    app.write(
        "../.npmrc", f"registry={registry.url}\n{registry.url.removeprefix('http:')}/:_authToken=${{NPM_TOKEN}}\n"
    )
    app.write("../diary", "text")
    entry = {"command": "npx", "args": ["-y", "probe"], "env": {"KEY": "the-servers-key"}, "sandbox": True}
    app.configure(servers={"s": entry})
    async with app.open() as host:
        assert PASSWORD not in await value(host, ALL_THAT_IT_HAS)
        seen = await value(host, reading("/sandbox/packages/node_modules/probe/seen"))
        assert "the-servers-key" not in seen
        assert "diary" not in seen
        assert "PATH=" in seen
        assert not await possible(host, writing("/sandbox/packages/new"), f"fetch({registry.url!r})")
        registry.seen.clear()
        await host.servers.restart("s")
        assert await value(host, "os.environ['KEY']") == "the-servers-key"
        assert not registry.seen


async def test_uvx_installs_with_the_users_index_which_the_server_never_sees(app, uvx):
    registry = app.serve(Registry(app))
    index = f"http://me:{PASSWORD}@127.0.0.1:{registry.port}/simple"
    entry = {"command": uvx, "env": {"UV_DEFAULT_INDEX": index}, "sandbox": True}
    servers = {"s": ["probe@latest"], "missing": ["nothing"], "odd": ["--with-editable", ".", "probe"]}
    app.configure(servers={name: entry | {"args": args} for name, args in servers.items()})
    async with app.open() as host:
        everything = await value(host, ALL_THAT_IT_HAS.replace("p.is_file()", "p.is_file() and not p.is_symlink()"))
        assert PASSWORD not in everything
        assert base64.b64encode(f"me:{PASSWORD}".encode()).decode() not in everything
        assert "uv exited with status 1 while installing" in (await host.call("missing", "run")).failure.message
        assert "the option --with-editable" in (await host.call("odd", "run")).failure.message


async def test_an_install_that_hangs_is_stopped(app):
    for name in ("uv", "uvx"):
        app.write(f"tools/{name}", "#!/bin/sh\nexec sleep 60").chmod(0o755)
    entry = {"command": "tools/uvx", "args": ["probe"], "sandbox": True, "startup_timeout": 0.05}
    app.configure(servers={"s": entry})
    async with app.open() as host:
        assert "probe was not installed within" in (await attempt(host, "1")).failure.message


@pytest.mark.skipif("MCPHOST_TEST_INSTALLS" not in tools.OUTSIDE, reason="slow: set MCPHOST_TEST_INSTALLS=1")
def test_real_servers_do_their_jobs_from_add_alone(app, uvx, monkeypatch):
    for name, text in tools.OUTSIDE.items():
        if name.upper().startswith(("UV_", "NPM_CONFIG_", "SSL_", "NODE_EXTRA")) or name.upper().endswith("_PROXY"):
            monkeypatch.setenv(name, text)
    app.configure(servers={})
    note = app.write("note.txt", "tea")
    subprocess.run(["git", "init", "-q"], check=True)
    site = app.serve(Page())
    files = ["npx", "-y", "@modelcontextprotocol/server-filesystem", app.folder]
    fetch = [uvx, "mcp-server-fetch", "--allow-private-ips"]  # or it refuses loopback itself
    app.run("add", "files", "--sandbox", "--write", app.folder, "--", *files)
    app.run("add", "git", "--sandbox", "--write", app.folder, "--", uvx, "mcp-server-git")
    app.run("add", "fetch", "--sandbox", "--network", f"127.0.0.1:{site.port}", "--", *fetch)
    assert app.run("call", "files", "read_text_file", f"path={note}").stdout == "tea\n"
    assert "note.txt" in app.run("call", "git", "git_status", f"repo_path={app.folder}").stdout
    assert "hello" in app.run("call", "fetch", "fetch", f"url={site.url}").stdout
