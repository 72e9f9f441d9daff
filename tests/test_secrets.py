"""No secret reaches a project's file, the screen or the audit log, and ordinary values stay readable."""

import json
import random
import tomllib

import pytest

from mcphost import secrets
from mcphost.schema.shape import secret_properties
from mcphost.secrets import patterns
from mcphost.secrets.credentials import find_credentials, may_hold_credentials
from tests.support.registry import Registry
from tests.support.remote import Remote

# Each secret has "hush" in it.
IN_VALUES = {
    "json": {"command": "a", "env": {"HEADERS": '{"Notion": "hush1"}', "DB": "Server=x;Password=hush2;"}},
    "hook": {"command": "a", "env": {"DB": "https://h.example.com/T0/hush3", "LEVEL": "${LEVEL:-hush4}"}},
    "a-b": {"url": "https://example.com/mcp", "headers": {"X-Team": "hush5", "X_Team": "Bearer ${T:-hush6}"}},
    "a_b": {"url": "https://example.com/mcp", "headers": {"X-Team": "hush"}},
    "login": {"url": "https://example.com/mcp", "oauth": {"client_secret": "hush7", "private_key": "hush8"}},
}
IN_COMMANDS = {
    "config": {"command": "npx", "args": ["-y", "pkg", "--config", '{"exaApiKey":"hush1"}']},
    "header": {"command": "npx", "args": ["mcp-remote", "https://example.com/mcp", "--header", "Authorization:hush2"]},
    "bare": {"command": "npx", "args": ["-y", "pkg", "hush"]},
    "script": {"command": "uv", "args": ["run", "server.py", "hush"]},
    "pair": {"command": "db", "args": ["hush:1234"]},
    "base64": {"command": "db", "args": ["/aXbYcZhush/Q"]},
    "digits": {"command": "mysql-mcp", "args": ["-p", "12345"]},
    "glued": {"command": "db", "args": ["-phush"]},
    "docker": {"command": "docker", "args": ["run", "-e", "X=hush", "image"]},
    "database": {"command": "db", "args": ["postgres://me:hush@db/app"]},
    "default": {"command": "db", "args": ["${X:-hush}"]},
    "line": {"command": "db --login hush"},
    "path": {"url": "https://example.com/s/hush-hush/mcp"},
    "query": {"url": "https://example.com/mcp?profile=hush"},
    "user": {"url": "https://hush@example.com/mcp"},
}
ORDINARY = {
    "files": {"command": "npx", "args": ["-y", "@scope/pkg@1.2.3", "~/notes", "/not/there/yet"]},
    "git": {"command": "uvx", "args": ["mcp-server-git", "--repository", ".", "--port=8080"]},
    "module": {"command": "python3", "args": ["-m", "my_server", "--transport", "stdio"]},
    "project": {"command": "uv", "args": ["--directory", "/srv/app", "run", "server.py"]},
    "image": {"command": "docker", "args": ["run", "-i", "--rm", "-e", "GH_TOKEN", "-v", "~/a:/a:ro", "mcp/git:1.2"]},
    "named": {"command": "docker", "args": ["run", "--name", "mem", "-p", "8080:80", "mcp/memory"]},
    "time": {"command": "uvx", "args": ["mcp-server-time", "--local-timezone=America/New_York"]},
    "readonly": {"url": "https://example.com/mcp/readonly"},
    "bridge": {"command": "npx", "args": ["mcp-remote", "https://example.com/sse", "--header", "X-Key:${KEY}"]},
    "postgres": {"command": "db", "args": ["postgresql://localhost/customers", "--token", "${TOKEN}"]},
    "far": {"url": "https://example.com/api/v1/mcp?key=${KEY}", "headers": {"Authorization": "Bearer ${TOKEN}"}},
}


def theirs(app, servers):
    return app.write("theirs.json", json.dumps({"mcpServers": servers}))


def project_text(app):
    return (app.folder / "mcphost.toml").read_text()


def project_servers(app):
    return tomllib.loads(project_text(app))["mcpServers"]


def printed(done):
    return done.stdout + done.stderr


def test_a_project_file_gets_no_secret_and_what_is_left_out_is_named(app):
    done = app.run("import", theirs(app, IN_VALUES | IN_COMMANDS), "--project")
    assert "hush" not in project_text(app)
    assert "hush" not in printed(done)
    assert project_servers(app).keys() == IN_VALUES.keys()
    for name in IN_COMMANDS:
        assert f"{name}: left out" in done.stderr


def test_ordinary_entries_reach_a_project_file_unchanged(app):
    app.run("import", theirs(app, ORDINARY), "--project")
    assert project_servers(app) == ORDINARY


def test_different_values_never_share_a_variable(app):
    first = {"a": {"command": "a", "env": {"TOKEN": "one", "HOME": "/x"}}, "b": {"command": "b", "env": {"TOKEN": "2"}}}
    app.run("import", theirs(app, first), "--project")
    assert app.run("import", "theirs.json", "--project").stderr.count("already there") == 2
    app.run("add", "--project", "c", "--no-check", "--env", "TOKEN=three", "--", "c")
    assert [entry["env"] for entry in project_servers(app).values()] == [
        {"TOKEN": "${TOKEN}", "HOME": "${A_HOME}"},
        {"TOKEN": "${B_TOKEN}"},
        {"TOKEN": "${C_TOKEN}"},
    ]


def test_an_import_into_the_users_config_keeps_every_secret_and_prints_none(app):
    file = theirs(app, IN_VALUES | IN_COMMANDS)
    assert "hush" not in printed(app.run("import", file, "--dry-run"))
    assert "hush" not in printed(app.run("import", file))
    assert tomllib.loads(app.config_file.read_text())["mcpServers"] == IN_VALUES | IN_COMMANDS


def test_add_checks_with_the_real_value_and_writes_a_reference_to_the_project(app):
    remote = app.serve(Remote())
    done = app.run("add", "--project", "far", remote.url, "--header", "X-Team: hush")
    assert remote.seen[0][2]["x-team"] == "hush"
    assert "export FAR_X_TEAM" in done.stderr
    app.run("add", "--project", "--no-check", json.dumps(IN_VALUES))
    refused = app.run("add", "--project", "--no-check", "db", "--", "db", "--password", "hush", code=2)
    assert "db --password ***" in refused.stderr
    assert "hush" not in project_text(app)


def test_plain_words_that_a_user_types_are_added_to_a_project_and_listed(app):
    words = ["false", "weather", "--local-timezone", "UTC", "--units=metric"]
    app.run("add", "--project", "--no-check", "t", "--", *words)
    assert project_servers(app)["t"]["args"] == words[1:]
    app.configure(servers={"t": project_servers(app)["t"]})
    assert " ".join(words) in app.run("servers", "--json", code=3).stdout


@pytest.mark.parametrize(
    "words",
    [
        ["--", "db", "hush4f9a8b7c6d5e"],
        ["--", "db", "postgres://me:hush@db/app"],
        ["--", "mysql-mcp", "-p", "hush"],
        ["--", "docker", "run", "-e", "KEY=hush", "image"],
        ["https://example.com/mcp?api_key=hush"],
    ],
)
def test_a_typed_credential_is_kept_out_of_a_project(app, words):
    refused = app.run("add", "--project", "--no-check", "t", *words, code=2)
    assert "may hold a secret" in refused.stderr
    assert "hush" not in refused.stderr


def test_a_registry_entry_in_a_project_refers_to_the_users_values(app):
    app.configure(servers={}, registry_url=app.serve(Registry()).url)
    values = ["--env", "API_KEY=hush1", "--env", "folder=hush2", "--env", "MORE=hush3"]
    done = app.run("add", "--project", "--from-registry", "com.example/npm", "--no-check", *values)
    assert "hush" not in project_text(app) + printed(done)
    assert "@example/files@1.2.3" in done.stderr


def test_listings_errors_and_logs_show_no_secret_of_a_command_or_url(app):
    talker = app.stub({"env": {"DB_PASSWORD": "hush"}}, die="refused $DB_PASSWORD")
    path = {"url": f"{app.nowhere}/s/HUSH-HUSH/mcp?profile=HUSH"}
    bare = {"command": "false", "args": ["HUSH1", "-p", "HUSH"]}
    unsplit = {"command": "false --login HUSH-too"}
    app.configure(servers={"talker": talker, "path": path, "bare": bare, "unsplit": unsplit})
    for command in ("servers", "doctor"):
        shown = printed(app.run(command, "--json", code=3))
        assert "hush" not in shown.lower()
        assert f"{app.nowhere}/s/***/mcp?profile=***" in shown
        assert "refused ***" in shown


SECRET_ARGUMENTS = [
    *(
        {name: "hush"}
        for name in ("pwd", "password_confirmation", "OPENAI_KEY", "stripeKey", "X-Api-Key", "PGPASSWORD")
    ),
    *({name: "hush"} for name in ("newPass", "client_secret_value", "access_tokens", "pin", "auth", "APIToken")),
    {"url": "postgres://me:hush@db"},
    {"url": "redis://:a/hush@x@db"},
    {"url": "https://example.com/?key=hush&q=1"},
    {"text": "Server=db;Password=a hush;User=me"},
    {"text": "curl -H 'Authorization: Basic hush' --token hush"},
    {"text": "İİİİİİ send Bearer hush-hush"},
    {"text": "user: me\npassword: so hush\n"},
    {"text": 'body {"a": "{\\"apiKey\\": \\"hush\\"}", "secret": "a\\"hush"}'},
    {"text": '[{"name": "Cookie", "value": "hush"}]'},
    {"text": "-----BEGIN PRIVATE KEY-----\nhush\n-----END PRIVATE KEY-----"},
    {"headers": ["X-Api-Key: hush", "Cookie: a=1; b=hush", ["Authorization", "hush"]]},
    {"env": [{"Name": "DB_PASSWORD", "Value": "hush"}]},
    {"argv": ["login", "--password", "hush"]},
]
PLAIN_ARGUMENTS = {
    "key": "color",
    "value": "red",
    "max_tokens": 5,
    "page_token": "p2",
    "nextPageToken": "p3",
    "author": "me",
    "keyword": "k",
    "issue_key": "A-1",
    "password_file": "/p",
    "use_auth": True,
    "passenger": "Ann",
    "pass_rate": 3,
    "translation_key": "home.title",
    "text": "The key: a basic idea. See https://example.com:8080/@me?page_token=2, or ask for a bearer token.",
}


async def audited(app, cases):
    app.configure(servers={"s": app.stub(more_tools=[{"name": "any", "inputSchema": {"type": "object"}}])})
    async with app.open() as client:
        for arguments in cases:
            await client.call("s", "any", arguments)
    return [entry["arguments"] for entry in app.audit()]


@pytest.mark.anyio
async def test_the_audit_log_masks_secrets_by_name_and_inside_text(app):
    logged = await audited(app, SECRET_ARGUMENTS)
    assert len(logged) == len(SECRET_ARGUMENTS)
    assert [arguments for arguments in logged if "hush" in json.dumps(arguments)] == []


@pytest.mark.anyio
async def test_a_password_that_is_the_word_password_hides_no_other_from_the_mask(app, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "password")
    monkeypatch.setenv("MY_TOKEN", "two words")
    sent = [{"command": "password: hunter2 && TOKEN=two words"}]
    assert await audited(app, sent) == [{"command": "***: *** && TOKEN=***"}]


@pytest.mark.anyio
async def test_the_audit_log_keeps_ordinary_arguments(app):
    assert await audited(app, [PLAIN_ARGUMENTS]) == [PLAIN_ARGUMENTS]


@pytest.mark.anyio
async def test_the_audit_log_masks_only_the_value_in_a_command(app):
    logged = [
        "grep -rn password: *** && rm -rf build",
        "password: *** && rm -rf build",
        'grep "password:" config && rm -rf build',
        "TOKEN=*** ./deploy.sh; rm -rf build",
        "TOKEN=$(./fetch.sh) make",
        "curl -H X-Api-Key:***; rm -rf build",
        "curl -su me:*** https://a.test && docker run -u 1:1 image",
        "mysql -P3306 -p*** app && mkdir -pv a",
        "sshpass -p '***' ssh -p22 far",
    ]
    sent = [{"command": line.replace("***", "hunter2")} for line in logged]
    assert sorted(arguments["command"] for arguments in await audited(app, sent)) == sorted(logged)


def test_the_quick_look_misses_nothing_that_the_patterns_find():
    pieces = ["https://", "://", "user", ":", "@", "/", "?", " ", "=", "h.example.com", "8080", "Hush" * 5, "\n", '"']
    pieces += ["curl", " -u ", "mysql", " -p", "Bearer ", "token", "/api/webhooks/", "sk-"]
    rng = random.Random(5)
    for _ in range(20_000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 8)))
        assert find_credentials(text, prose=False) == patterns.search(text, text.lower(), prose=False), text


def test_an_address_with_no_login_needs_no_closer_look():
    assert not may_hold_credentials("https://example.com:8080/v1")


def test_what_a_schema_marks_as_secret_is_masked_at_any_depth():
    login = {"properties": {"word": {"anyOf": [{"format": "password"}, {"type": "null"}]}, "user": {}}}
    marked = secret_properties({"properties": {"login": {"$ref": "#/$defs/login"}}, "$defs": {"login": login}})
    masked = secrets.redact_json({"login": {"word": "hush", "user": "me"}}, marked)
    assert masked == {"login": {"word": "***", "user": "me"}}


def test_the_audit_log_masks_what_the_schema_marks_as_secret(app):
    schema = {"type": "object", "properties": {"phrase": {"type": "string", "writeOnly": True}}}
    app.configure(servers={"s": app.stub(tools=[{"name": "unlock", "inputSchema": schema}])})
    app.call("s", "unlock", {"phrase": "open sesame"})
    assert app.audit()[0]["arguments"] == {"phrase": "***"}
