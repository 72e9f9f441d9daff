"""Rules, grants, project files, the audit log and secrets."""

import asyncio
import json
import random
import stat

import pytest
import tomli_w
from msgspec import structs

from mcphost import Choice
from mcphost.calls.gate import Gate
from mcphost.calls.rules import Rules
from mcphost.calls.rules.matching import covers
from mcphost.config.rules import parse_rule
from mcphost.config.settings import RuleSettings
from mcphost.tools import Call, CallRequest, Tool
from tests.support.model import Model, tool_names
from tests.support.web import until

WRITE = Tool("s", "write", {"inputSchema": {"type": "object", "properties": {"mode": {"default": "append"}}}})


def judged(action, args, arguments):
    return covers(parse_rule(action, RuleSettings("s:write", args), "test"), WRITE, arguments)


@pytest.mark.parametrize(
    ("path", "allowed", "denied"),
    [
        ("~/notes/a/b.txt", True, True),
        ("{home}/notes", True, True),
        ("/{home}//notes/./a", True, True),
        ("~/notes-old/a", False, False),
        ("~/notes/../other/a", False, False),
        ("~/other/../notes/a", True, True),
        ("~/notes/out/a", False, True),
        ("~/other/in/a", True, True),
        ("~/notes/out/../a", False, True),
        ("notes/a", False, True),
        ("file://{home}/notes/a", False, True),
        ("~/notes/a\0", False, True),
        (7, False, True),
        (["~/notes/a", "~/notes/b"], True, True),
        (["~/notes/a", "~/other/b"], False, True),
        ([], False, False),
    ],
)
def test_a_path_is_judged_by_where_it_leads(app, path, allowed, denied):
    for name in ("notes", "other"):
        (app.root / name).mkdir()
    (app.root / "notes/out").symlink_to(app.root / "other")
    (app.root / "other/in").symlink_to(app.root / "notes")
    if isinstance(path, str):
        path = path.format(home=app.root)
    arguments = {"path": path}
    assert judged("allow", {"path": "~/notes/**"}, arguments) is allowed
    assert judged("deny", {"path": "~/notes/**"}, arguments) is denied


@pytest.mark.parametrize(
    ("action", "args", "arguments", "expected"),
    [
        ("allow", {"path": "/a/*.md"}, {"path": "/a/b.md"}, True),
        ("allow", {"path": "/a/*.md"}, {"path": "/a/b/c.md"}, False),
        ("allow", {"path": "/a/**/*.md"}, {"path": "/a/b/c.md"}, True),
        ("allow", {"path": "/a/**.md"}, {"path": "/a/b/c.md"}, True),
        ("allow", {"path": "/a/**"}, {}, False),
        ("allow", {"cmd": "git *"}, {"cmd": "git status; rm -rf ~"}, False),
        ("allow", {"cmd": ["ls", "pwd"]}, {"cmd": "pwd"}, True),
        ("allow", {"cmd": "ls", "n": 1}, {"cmd": "ls", "n": True}, False),
        ("deny", {"cmd": "rm *"}, {"cmd": "rm -rf /"}, True),
        ("deny", {"cmd": "rm *"}, {"cmd": {"run": "ls"}}, True),
        ("deny", {"mode": "append"}, {}, True),
        ("deny", {"*": "*.env"}, {"files": [{"name": "prod.env"}]}, True),
        ("deny", {"*": "/a/**"}, {"path": "/b/c", "content": "some words", "n": 1}, False),
        ("deny", {"*": "/a/**"}, {"destination": "c"}, True),
        ("deny", {"*": "/a/**"}, {"x": "../a/c"}, True),
        ("deny", {"*": "/a/**"}, {"x": " FILE:///a/c d"}, True),
        ("deny", {"path": "/**/**.pem"}, {"path": "/a" * 2000 + ".pem"}, True),
        ("allow", {"path": "/a/**/c"}, {"path": "/a/bc"}, False),
        ("allow", {"path": "/**"}, {"path": "/"}, True),
        ("deny", {"*": "/a/**"}, {"all": {"/a/c": "text"}}, True),
    ],
)
def test_a_pattern_is_narrow_when_it_allows_and_wide_when_it_denies(action, args, arguments, expected):
    assert judged(action, args, arguments) is expected


@pytest.mark.anyio
@pytest.mark.parametrize("seed", range(4))
async def test_no_call_runs_against_a_deny_or_without_consent(app, seed):
    """The oracle knows rules as plain sets of calls, and shares no code with the gate."""
    rng = random.Random(seed)
    paths = {"/p/a": "p", "/q/../p/b": "p", "/q/a": "q", "/p/../q/b": "q", "relative": None}
    patterns = {"*:*": "ab", "a:*": "a", "b:*": "b"}
    conditions = {"": {}, "p": {"path": "/p/**"}, "q": {"path": "/q/**"}}
    app.configure(servers={"a": app.stub(), "b": app.stub()})
    asked = []

    async def approve(question):
        answer = rng.choice(["once", "chat", "always", "no", "no"])
        asked.append(answer)
        return Choice(answer)

    async with app.open(approve=approve) as client:
        host, scope, granted = client._core.host, client._core.scope, set()
        for _ in range(400):
            if rng.random() < 0.3:
                for pair in granted:
                    client._core.store.grants.remove(*pair)
                scope.grants.clear()
                granted.clear()
            drawn = [
                (rng.choice(["allow", "allow", "ask", "deny"]), rng.choice(list(patterns)), rng.choice(["", "p", "q"]))
                for _ in range(rng.randrange(4))
            ]
            rules = [
                parse_rule(action, RuleSettings(glob, conditions[folder]), "test") for action, glob, folder in drawn
            ]
            yes, person = rng.random() < 0.2, rng.choice([approve, None])
            host.gate = Gate(Rules(rules), client._core.store.grants, yes=yes, approve=person)
            server, tool, path = rng.choice("ab"), rng.choice(["write", "echo"]), rng.choice(list(paths))
            call, own, doubt = Call(server, tool, {"path": path}), rng.random() < 0.2, rng.random() < 0.1
            hits = {
                action
                for action, glob, folder in drawn
                if server in patterns[glob] and (folder in ("", paths[path]) or (action != "allow" and not paths[path]))
            }
            asked.clear()
            app.ledger_file.write_text("")
            request = CallRequest(server, tool, call.arguments, by_user=own)
            await host.call(request, structs.replace(scope, in_doubt=[call.fingerprint] * doubt))

            must_ask = "ask" in hits or doubt
            free = own or (not must_ask and ("allow" in hits or yes or (server, tool) in granted))
            expected = "deny" not in hits and (free or (bool(asked) and asked[0] != "no"))
            assert app.ran() == [(tool, {"path": path})] * expected
            assert len(asked) == ("deny" not in hits and not free and person is not None)
            if asked and asked[0] in ("chat", "always") and not must_ask:
                granted.add((server, tool))


def test_a_denied_tool_is_not_offered_and_stops_even_the_users_own_call(app):
    model = app.configure([("s__write", {})], "Done.", approval={"deny": ["*:write"], "allow": ["s:ecko", "z:*"]})
    done = app.run("ask", "go", "--yes", code=4)
    assert "s__write" not in tool_names(model.requests[0])
    assert "names no tool. Did you mean 'echo'?" in done.stderr
    assert "names no server" in done.stderr
    assert app.json("call", "s", "write", code=4)["error"]["kind"] == "denied"
    assert app.ran() == []
    assert [(entry["command"], entry["decision"]) for entry in app.audit()] == [("ask", "denied"), ("call", "denied")]


def test_with_another_config_the_users_deny_rules_hold_and_allow_rules_do_not(app):
    app.configure([("s__add", {"a": 1, "b": 1})], "Done.", approval={"deny": ["*:write"], "allow": ["s:*"]})
    other = app.write("other.json", json.dumps({"mcpServers": {"s": app.stub()}}))
    app.call("s", "write", config=other, code=4)
    assert app.json("--config", other, "approvals", "explain", "s", "add")["action"] == "ask"
    assert app.use(lambda client: client.approvals.explain("s", "add")).action == "allow"


def test_a_project_file_takes_effect_only_as_it_was_trusted(app):
    app.configure()
    text = tomli_w.dumps({"mcpServers": {"mine": app.stub()}, "approval": {"deny": ["s:write"], "allow": ["*:*"]}})
    app.write("mcphost.toml", text)
    assert "not trusted" in app.run("call", "mine", "pid", code=2).stderr
    app.call("s", "write", code=4)
    assert [rule["action"] for rule in app.json("approvals")] == ["deny"]
    assert "[mcpServers.mine]" in app.run("trust").stderr
    assert app.run("call", "mine", "pid").stderr == ""
    app.write("mcphost.toml", text + "# changed\n")
    app.run("call", "mine", "pid", code=2)


def test_the_audit_log_is_written_before_the_call_leaves(app):
    app.configure()
    process = app.spawn("call", "s", "sleep", "seconds=30")
    until(app.ledger)
    process.kill()
    app.call("s", "add", {"a": 1, "b": 2})
    assert [(entry["tool"], entry["outcome"]) for entry in app.audit()] == [("sleep", "unknown"), ("add", "ok")]


@pytest.fixture
def two_calls(app):
    async def call():
        async with app.open() as client:
            await client.call("s", "sleep", {"seconds": 0})
            await client.call("s", "add", {"a": 1, "b": 2})

    app.configure()
    asyncio.run(call())


def test_the_audit_log_is_filtered_and_listed(app, two_calls):
    assert len(app.audit("--tool", "a*", "--server", "s", "--since", "1h")) == 1
    assert app.audit("--until", "2020-01-01") == []
    assert "s:add" in app.run("audit").stdout


def test_pruning_the_audit_log_takes_only_what_is_older(app, two_calls):
    app.run("audit", "--prune", "1d")
    assert len(app.audit()) == 2
    app.run("audit", "--prune", "0s")
    assert app.audit() == []


def test_a_child_gets_only_the_variables_that_it_needs(app):
    app.write("my.env", "FROM_FILE=1\nBOTH=file\n")
    entry = {"env": {"BOTH": "entry"}, "env_file": str(app.folder / "my.env"), "pass_env": ["AWS_*"]}
    app.configure(servers={"s": app.stub(entry)})
    given = {"OPENAI_API_KEY": "sk-not-for-you", "SSL_CERT_FILE": "/ca.pem", "https_proxy": "p", "AWS_REGION": "r"}
    seen = json.loads(app.run("call", "s", "env", **given).stdout)["env"]
    assert "OPENAI_API_KEY" not in seen
    assert "MCPHOST_HOME" not in seen
    wanted = {"SSL_CERT_FILE": "/ca.pem", "https_proxy": "p", "AWS_REGION": "r", "FROM_FILE": "1", "BOTH": "entry"}
    assert wanted.items() <= seen.items()


def test_secrets_stay_out_of_errors_listings_and_logs_but_results_are_whole(app):
    secret = "hunter2-abcdef"
    bad = app.stub({"env": {"API_TOKEN": "${MINE}"}}, die="rejected $API_TOKEN")
    bad["args"].append("--api-key=literal-key-1234")
    remote = {"url": f"{app.nowhere}/mcp?token=query-secret-99", "headers": {"X-Thing": "header-secret-77"}}
    app.configure(servers={"s": app.stub({"env": {"API_TOKEN": "${MINE}"}}), "bad": bad, "far": remote})
    assert secret in app.run("call", "s", "echo", f"text={secret}", MINE=secret).stdout
    runs = [app.run("servers", "--json", code=3, MINE=secret), app.run("logs", "bad"), app.run("audit", "--json")]
    shown = "".join(done.stdout + done.stderr for done in runs)
    assert "rejected ***" in runs[0].stdout
    assert "rejected ***" in runs[1].stdout
    stored = b"".join(path.read_bytes() for path in app.home.rglob("*") if path.is_file() and path != app.config_file)
    for value in (secret, "literal-key-1234", "query-secret-99", "header-secret-77"):
        assert value not in shown
        assert value.encode() not in stored
    assert all(
        stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in app.home.rglob("*") if path != app.config_file
    )


@pytest.mark.anyio
@pytest.mark.parametrize("name", ["mock", "openai"])
async def test_one_providers_key_never_goes_to_another_address(app, monkeypatch, name):
    for variable in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(variable, "leak-" + variable)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: leak-team")
    model = app.serve(Model("Hi."))
    app.configure(servers={}, providers={name: {"base_url": f"{model.url}/v1", "headers": {"X-Mine": "yes"}}})
    async with app.open(model=f"{name}/m") as client:
        assert (await client.ask("hi")).answer == "Hi."
    assert "leak" not in repr(model.seen)
    assert model.seen[-1][2]["x-mine"] == "yes"
