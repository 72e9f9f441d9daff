"""Registry entries as publishers write them. Each becomes a command that can run, or is refused with the reason."""

import shlex

import pytest

from mcphost.errors import UsageError
from tests.support.registry import Registry, package
from tests.support.remote import Remote

DIGEST = "@sha256:" + "a" * 64


@pytest.fixture
def publish(app):
    registry = app.serve(Registry())
    registry.entries = {}
    app.configure(servers={}, registry_url=registry.url)

    def publish(entry, name="x"):
        registry.entries[f"com.example/{name}"] = entry

    return publish


@pytest.fixture
def draft(app, publish):
    async def draft(entry, env=None, ask_for=None):
        publish(entry)
        async with app.open() as client:
            made = await client.setup.editor().draft_from_registry("com.example/x", env=env or {}, ask_for=ask_for)
        return made.servers["x"]

    return draft


def packaged(kind, identifier, runtime="", **more):
    words = [{"type": "positional", "value": word} for word in runtime.split()]
    return {"packages": [package(kind, identifier, runtimeArguments=words) | more]}


def flag(name, **more):
    return {"type": "named", "name": name} | more


def remote(*headers, url="https://example.com/mcp", **more):
    return {"remotes": [{"type": "streamable-http", "url": url, "headers": headers} | more]}


def line(settings):
    return " ".join([settings.command, *settings.args])


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (
            packaged("pypi", "pkg", runtimeArguments=[flag("--from", value="pkg[mcp]")]),
            "uvx --from pkg[mcp]==1.2.3 pkg",
        ),
        (packaged("pypi", "my-pkg", "--from=My_Pkg[a,b]>=1 serve"), "uvx --from my-pkg[a,b]==1.2.3 serve"),
        (packaged("pypi", "pkg", "--python 3.12 pkg[mcp]@latest"), "uvx --python 3.12 pkg[mcp]==1.2.3"),
        (packaged("pypi", "pkg[mcp]"), "uvx pkg[mcp]==1.2.3"),
        (packaged("npm", "@a/pkg", "-y @a/pkg@latest mcp"), "npx -y @a/pkg@1.2.3 mcp"),
        (packaged("npm", "@a/pkg", "-p @a/pkg serve"), "npx -y --package @a/pkg@1.2.3 serve"),
        (packaged("npm", "@a/pkg", "--package=peer@2"), "npx -y --package @a/pkg@1.2.3 --package peer@2 pkg"),
        (packaged("npm", "pkg", runtimeArguments=[flag("-y", isRequired=True)]), "npx -y pkg@1.2.3"),
        (packaged("oci", "example.com:5000/img:2.0"), "docker run -i --rm example.com:5000/img:2.0"),
        (packaged("oci", f"img{DIGEST}"), f"docker run -i --rm img{DIGEST}"),
        (packaged("oci", "a/img", registryBaseUrl="https://example.com"), "docker run -i --rm example.com/a/img:1.2.3"),
        (
            packaged("oci", "example.com/a/img:2", "run -it --rm -v /a:/b a/img serve"),
            "docker run -i --rm -v /a:/b example.com/a/img:2 serve",
        ),
    ],
)
async def test_the_package_is_named_once_and_pinned(draft, entry, expected):
    assert line(await draft(entry)) == expected


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("entry", "said"),
    [
        (packaged("pypi", "pkg", "--from git+https://example.com/pkg"), "would run 'git"),
        (packaged("pypi", "pkg", "--from other"), "would run 'other'"),
        (packaged("pypi", "pkg", "-m pkg", runtimeHint="python"), "options for python"),
        (packaged("npm", "pkg", "serve"), "would run 'serve'"),
        (packaged("oci", "img:1", "run other"), "would run 'other'"),
        (packaged("oci", "img:latest"), "cannot be pinned"),
        (packaged("oci", "--privileged"), "cannot be pinned"),
        (packaged("oci", "img:1", transport={"type": "sse", "url": "http://localhost:1"}), "only remote servers"),
        (packaged("npm", "pkg") | {"standing": {"status": "deleted"}}, "was deleted"),
    ],
)
async def test_an_entry_that_would_not_run_its_own_package_is_refused(draft, entry, said):
    with pytest.raises(UsageError, match=said):
        await draft(entry)


@pytest.mark.anyio
async def test_a_remote_server_is_preferred_to_an_image(draft):
    settings = await draft(packaged("oci", "img:1") | remote())
    assert settings.url == "https://example.com/mcp"


def test_an_image_runs_with_its_variables_named_and_their_values_off_the_command_line(app, publish):
    stub = app.stub()
    server = shlex.join([stub["command"], *stub["args"]])
    app.write("bin/docker", f'#!/bin/sh\necho "$* | $TOKEN $MORE" > seen\nexec {server}\n').chmod(0o755)
    publish(packaged("oci", "img:1", environmentVariables=[{"name": "TOKEN", "isRequired": True}, {"name": "DEBUG"}]))
    values = ["--env", "TOKEN=one", "--env", "MORE=two"]
    app.run("add", "--from-registry", "com.example/x", "--yes", *values, PATH=str(app.folder / "bin"))
    assert (app.folder / "seen").read_text() == "run -i --rm -e TOKEN -e MORE img:1 | one two\n"


def test_an_undeclared_blank_in_a_header_takes_the_users_value(app, publish):
    server = app.serve(Remote())
    publish(remote({"name": "Authorization", "value": "Bearer {vendor_api_key}"}, url=server.url))
    app.run("add", "--from-registry", "com.example/x", "--yes", VENDOR_API_KEY="hush-hush")
    assert server.seen[0][2]["authorization"] == "Bearer hush-hush"
    assert "Bearer ${VENDOR_API_KEY}" in app.config_file.read_text()


@pytest.mark.anyio
async def test_a_blank_is_asked_for_once_and_in_secret_if_its_header_is_one(draft):
    asked = []

    async def ask_for(needed):
        asked.append((needed.label, needed.is_secret))
        return needed.label.upper()

    header = {"name": "X-Who", "value": "{team}:{code}", "isSecret": True}
    settings = await draft(remote(header, url="https://example.com/{team}"), ask_for=ask_for)
    assert asked == [("team", False), ("code", True)]
    assert settings.url == "https://example.com/TEAM"
    assert settings.headers == {"X-Who": "TEAM:CODE"}


@pytest.mark.anyio
async def test_braces_that_may_be_the_programs_own_stay_as_they_are(draft):
    values = {"FORMAT": "{time} {level}", "OPTIONS": '{"a": 1}', "ROOT": "{folder}"}
    variables = [{"name": name, "value": value} for name, value in values.items()]
    settings = await draft(packaged("npm", "pkg", environmentVariables=variables), {"folder": "/data"})
    assert settings.env == values | {"ROOT": "/data"}


@pytest.mark.anyio
async def test_only_the_user_hands_over_a_variable_that_the_publisher_refers_to(draft):
    entry = remote({"name": "X-Key", "value": "${MINE}", "isRequired": True})
    with pytest.raises(UsageError, match="--env MINE=VALUE"):
        await draft(entry)
    assert (await draft(entry, {"MINE": "given"})).headers == {"X-Key": "given"}


@pytest.mark.anyio
async def test_a_required_flag_gets_a_value_only_if_it_takes_one(draft):
    flags = [flag("--quick", format="boolean", isRequired=True), flag("--port", format="number", isRequired=True)]
    assert line(await draft(packaged("npm", "pkg", packageArguments=flags))).endswith("--quick --port ${PORT}")


@pytest.mark.anyio
async def test_the_user_settles_a_flag_that_may_take_a_value_or_none(draft):
    async def press_enter(needed):
        return ""

    entry = packaged("npm", "pkg", packageArguments=[flag("--stdio", isRequired=True)])
    with pytest.raises(UsageError, match="--env STDIO= for the flag alone"):
        await draft(entry)
    assert line(await draft(entry, {"STDIO": ""})).endswith("--stdio")
    assert line(await draft(entry, {"STDIO": "on"})).endswith("--stdio on")
    assert line(await draft(entry, ask_for=press_enter)).endswith("--stdio")


def test_a_deprecated_entry_is_marked_and_a_deleted_one_is_not_offered(app, publish):
    publish(packaged("npm", "pkg") | {"standing": {"status": "deprecated", "statusMessage": "Use y."}})
    publish(packaged("npm", "pkg") | {"standing": {"status": "deleted"}}, "spam")
    assert [entry["status"] for entry in app.json("search", "example")] == ["deprecated"]
    assert "(deprecated: Use y.)" in app.run("search", "example").stdout
    assert "(deprecated: Use y.)" in app.run("add", "--from-registry", "com.example/x", code=2).stderr
