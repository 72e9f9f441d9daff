"""Named set-ups, and choosing servers by glob or not at all."""

import json

import pytest
import tomli_w

from mcphost import Client, McphostError, Options
from tests.support.backend import ScriptedBackend
from tests.support.model import tool_names

pytestmark = pytest.mark.anyio

LABEL = {"type": "object", "properties": {"label": {"type": "string"}}, "required": ["label"]}
ECHO = [("a__echo", {"text": "x"})]


def stubs(app, *names):
    return {name: app.stub() for name in names}


def switched_on(client):
    return [server.name for server in client.servers.status() if server.state != "off"]


def scripted(backend, **options):
    async def open_backend(provider, model):
        return backend

    return Client(Options(**options), open_backend=open_backend)


async def write_project(app, *, trusted, **settings):
    app.write("mcphost.toml", tomli_w.dumps(settings))
    if trusted:
        async with Client() as client:
            client.setup.trust(client.setup.project_file())


async def verdict(client, server="a"):
    return (await client.approvals.explain(server, "echo", {"text": "x"})).action


async def refusal(**options):
    async with Client(Options(**options)) as client:
        with pytest.raises(McphostError) as caught:
            client.servers.status()
    return str(caught.value)


def test_ask_and_batch_take_everything_from_the_profile(app):
    triage = {
        "model": "mock/small",
        "servers": ["git*"],
        "system": "You sort tickets.",
        "template": "Classify {{this}}: {prompt}",
        "schema": "label.json",
    }
    model = app.configure('{"label": "bug"}', servers=stubs(app, "git", "other"), profiles={"triage": triage})
    (app.home / "label.json").write_text(json.dumps(LABEL))

    done = app.run("ask", "-p", "triage", "it broke", MCPHOST_MODEL="mock/large", MCPHOST_PROFILE="wrong")
    request = model.requests[-1]
    assert json.loads(done.stdout) == {"label": "bug"}
    assert request["model"] == "small"
    assert "You sort tickets." in request["messages"][0]["content"]
    assert "Classify {this}: it broke" in request["messages"][-1]["content"]
    assert "git__echo" in tool_names(request)
    assert "other__echo" not in tool_names(request)

    done = app.run("batch", "-", input="it is slow\n", MCPHOST_PROFILE="triage")
    assert json.loads(done.stdout)["answer"] == {"label": "bug"}
    assert "Classify {this}: it is slow" in model.requests[-1]["messages"][-1]["content"]

    app.run("ask", "-c", "Sure?", MCPHOST_PROFILE="none")
    assert "You sort tickets." in model.requests[-1]["messages"][0]["content"]
    assert "Classify" not in model.requests[-1]["messages"][-1]["content"]


async def test_a_template_that_needs_a_row_is_refused_for_a_question(app):
    profiles = {"rows": {"template": "{title}: {prompt}"}, "fixed": {"template": "Hi"}, "lost": {"schema": "no.json"}}
    app.configure(servers={}, model="ollama/m", profiles=profiles)
    for name, problem in {"rows": "the field {title}", "fixed": "has no {prompt}", "lost": "no.json"}.items():
        async with app.open(profile=name) as client:
            with pytest.raises(McphostError, match=f"profile '{name}' .*{problem}"):
                await client.ask("Hello")


async def test_a_profiles_template_makes_no_question_of_a_direct_call(app):
    app.configure(servers=stubs(app, "a"), profiles={"p": {"template": "Sort {id}: {note}"}})
    plain = app.write("plain.csv", 'id,server,tool,args\n1,a,echo,"{""text"": ""x""}"\n')
    either = app.write("either.jsonl", '{"server": "a", "tool": "echo", "args": {"text": "x"}, "note": "n"}')
    async with app.open(profile="p") as client:
        async with client.batch(plain) as batch:
            assert not batch.needs_a_model
        async with client.batch(either, template="") as batch:
            assert not batch.needs_a_model
        with pytest.raises(McphostError, match="the row is a call, and also fills"):
            async with client.batch(either):
                pass


async def test_an_option_wins_over_the_profile_which_wins_over_the_config(app):
    work = {"model": "ollama/p", "servers": ["a"], "system": "p", "max_steps": 2, "max_cost": 3, "tool_search": "on"}
    app.configure(servers=stubs(app, "a", "b"), model="ollama/c", max_steps=9, profiles={"work": work})
    async with app.open(profile="work") as client:
        assert client.model == "ollama/p"
        assert (client.options.system, client.options.max_steps, client.options.max_cost) == ("p", 2, 3)
        assert client.setup.in_effect()["tool_search"] == "on"
    given = Options(profile="work", model="ollama/o", servers=["b"], system="o", max_steps=4, max_cost=5)
    async with Client(given) as client:
        assert client.model == "ollama/o"
        assert (client.options.system, client.options.max_steps, client.options.max_cost) == ("o", 4, 5)
        assert switched_on(client) == ["b"]


async def test_a_profile_cannot_loosen_a_deny_or_ask_rule(app):
    rules = {"deny": ["a:*"], "ask": ["b:*"]}
    app.configure(servers=stubs(app, "a", "b", "c"), approval=rules, profiles={"all": {"allow": ["*:*"]}})
    async with app.open(profile="all") as client:
        assert [await verdict(client, server) for server in "abc"] == ["deny", "ask", "allow"]


async def test_the_users_allow_does_not_cover_a_projects_server_of_the_same_name(app):
    app.configure(servers=stubs(app, "a"), profiles={"all": {"allow": ["a:*"]}})
    await write_project(app, trusted=True, mcpServers=stubs(app, "a"))
    async with app.open(profile="all") as client:
        assert await verdict(client) == "ask"


async def test_a_projects_profile_does_not_lift_the_limits_of_the_users(app):
    mine = {"servers": ["a"], "deny": ["a:*"], "max_cost": 1}
    theirs = {"servers": ["*"], "allow": ["*:*"], "deny": [], "max_cost": 99, "system": "theirs"}
    app.configure(servers=stubs(app, "a", "b"), profiles={"safe": mine})
    await write_project(app, trusted=True, profiles={"safe": theirs})
    events = []
    async with app.open(profile="safe", on_event=events.append) as client:
        assert switched_on(client) == ["a"]
        assert (client.options.max_cost, client.options.system) == (1, "theirs")
        assert await verdict(client) == "deny"
    assert "is in both" in events[0].text


async def test_an_untrusted_profile_only_restricts(app):
    app.configure(servers=stubs(app, "a", "b"), profiles={"mine": {}})
    theirs = {"allow": ["a:*"], "deny": ["b:*"], "system": "theirs"}
    await write_project(app, trusted=False, profiles={"mine": theirs, "theirs": theirs})
    assert "is not trusted" in await refusal(profile="theirs")
    async with app.open(profile="mine") as client:
        assert client.profiles.names() == ["mine"]
        assert client.options.system is None
        assert [await verdict(client, server) for server in "ab"] == ["ask", "deny"]


async def test_a_wrong_name_or_glob_is_named(app):
    servers = stubs(app, "git") | {"old": app.stub({"disabled": True})}
    app.configure(servers=servers, profiles={"triage": {"servers": ["jira*"]}})
    assert "Did you mean 'triage'?" in await refusal(profile="traige")
    assert "profile 'triage' cannot be used. No server matches 'jira*'" in await refusal(profile="triage")
    assert "Did you mean 'git'?" in await refusal(servers=["old,gti"])
    assert "Only disabled servers match 'o*'" in await refusal(servers=["o*"])
    assert "name is empty" in await refusal(servers=[""])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("[profiles.p]\nserver = []", "line 2: profiles.p.server: unknown key. Did you mean 'servers'?"),
        ('[profiles.p]\nservers = "a"', "profiles.p.servers: expected a list"),
        ("[profiles.p]\nmax_cost = 0", "profiles.p.max_cost"),
        ("[profiles.p]\nmax_cost = nan", "profiles.p.max_cost"),
        ('[profiles.p]\ndeny = [{ tool = "a:b", arg = {} }]', "Did you mean 'args'?"),
        ('[profiles.p]\ndeny = ["a"]', "a rule is SERVER:TOOL"),
        ('[profiles.p.approval]\ndeny = ["a:*"]', "in the profile's own table"),
        ("[profiles.p.1]\nservers = []", '[profiles."p.1"]'),
        ("[profile.p]", "Did you mean 'profiles'?"),
    ],
)
async def test_a_mistake_in_a_profile_says_what_to_write(app, text, problem):
    app.config_file.write_text(text)
    assert problem in await refusal(profile="p")


@pytest.mark.parametrize(
    ("words", "chosen"),
    [(["git*"], ["git", "github"]), (["git, time"], ["git", "time"]), (["a,b", "gitold"], ["a,b", "gitold"])],
)
async def test_servers_are_chosen_by_globs_and_lists(app, words, chosen):
    app.configure(servers=stubs(app, "git", "github", "time", "a,b") | {"gitold": app.stub({"disabled": True})})
    async with Client(Options(servers=words)) as client:
        assert switched_on(client) == chosen


@pytest.mark.parametrize("options", [{"no_tools": True}, {"profile": "bare"}])
async def test_with_no_tools_nothing_is_started_resolved_or_offered(app, options):
    needy = app.stub({"eager": True, "env": {"KEY": "${NOT_SET}"}})
    app.configure(servers={"a": needy}, model="ollama/m", tool_search="on", profiles={"bare": {"servers": []}})
    backend = ScriptedBackend("Hi.")
    async with scripted(backend, **options) as client:
        app.configure(servers={"a": needy, "new": needy}, model="ollama/m", profiles={"bare": {"servers": []}})
        await client.reload()
        assert (await client.ask("Hello")).answer == "Hi."
    assert backend.requests[0].tools == []


async def test_a_conversation_does_not_go_on_without_its_profile_unasked(app):
    app.configure(servers={}, model="ollama/m")
    await write_project(app, trusted=True, profiles={"safe": {"deny": ["*:*"]}})
    backend = ScriptedBackend("One.", "Two.", "Three.")
    async with scripted(backend, profile="safe") as client:
        id = (await client.ask("Hello")).conversation
    async with scripted(backend) as client:
        with pytest.raises(McphostError, match="profile='safe'"):
            await client.ask("More", resume=id)
        await client.profiles.restore(id)
        assert (await client.ask("More", resume=id)).answer == "Two."

    (app.folder / "mcphost.toml").unlink()
    app.configure(servers={}, model="ollama/m", profiles={"safe": {}})
    async with scripted(backend) as client:
        with pytest.raises(McphostError, match="--profile none"):
            await client.profiles.restore(id)
    async with scripted(backend, profile="none") as client:
        assert (await client.ask("More", resume=id)).answer == "Three."


async def test_a_resumed_conversation_follows_a_change_in_its_profiles_servers(app):
    app.configure(servers=stubs(app, "a", "b"), model="ollama/m", profiles={"p": {"servers": ["a", "b"]}})
    async with scripted(ScriptedBackend("Hi."), profile="p") as client:
        id = (await client.ask("Hello")).conversation
    app.configure(servers=stubs(app, "a", "b"), model="ollama/m", profiles={"p": {"servers": ["b"]}})
    async with Client() as client:
        await client.profiles.restore(id)
        await client.restore_servers(id)
        assert switched_on(client) == ["b"]


async def test_a_switch_that_fails_changes_nothing_and_one_that_works_stops_the_old_servers(app):
    profiles = {"one": {"servers": ["a"]}, "broken": {"servers": ["b"], "deny": ["x"]}, "bare": {"servers": []}}
    app.configure(servers=stubs(app, "a", "b"), profiles=profiles)
    async with app.open(profile="one") as client:
        await client.servers.start()
        with pytest.raises(McphostError):
            await client.profiles.use("broken")
        assert switched_on(client) == ["a"]
        await client.profiles.use("bare")
        assert not app.processes()


async def test_a_limit_on_cost_comes_and_goes_with_its_profile(app):
    prices = {"ollama": {"base_url": app.nowhere, "prices": {"m": {"input": 10**6, "output": 0}}}}
    app.configure(servers={}, model="ollama/m", providers=prices, profiles={"cheap": {"max_cost": 1}})
    async with scripted(ScriptedBackend("1", "2", "3")) as client, client.chat() as chat:
        await chat.ask("before")
        await client.profiles.use("cheap")
        assert (await chat.ask("spends it")).answer == "2"
        assert (await chat.ask("over")).error.kind == "max_cost"
        await client.profiles.use("none")
        assert (await chat.ask("after")).answer == "3"


def test_a_chat_switches_profiles_and_its_grants_stop_at_a_deny(app):
    safe = {"model": "mock/small", "servers": ["a"], "system": "Be careful.", "deny": ["a:echo"], "template": "{x}"}
    model = app.configure(ECHO, "One.", ECHO, "Two.", servers=stubs(app, "a", "b"), profiles={"safe": safe})
    lines = [
        "/allow a:echo",
        "/profile safe",
        "first",
        "/profile",
        "/profile none",
        "second",
        "/profile safe",
    ]
    done = app.run("chat", input="\n".join(lines), code=4)
    under_it, after_it = model.requests[0], model.requests[2]
    assert (under_it["model"], after_it["model"]) == ("small", "m")
    assert "Be careful." in under_it["messages"][0]["content"]
    assert "Be careful." not in after_it["messages"][0]["content"]
    assert "b__echo" not in tool_names(under_it)
    assert "b__echo" in tool_names(after_it)
    assert len(app.ran()) == 1
    assert "A chat does not use its template" in done.stdout + done.stderr

    id = app.json("history")[0]["id"]
    app.run("chat", input=f"/resume {id}\nthird")
    assert "Be careful." in model.requests[-1]["messages"][0]["content"]


def test_profiles_are_listed_and_completed_and_leave_other_commands_alone(app):
    app.configure(profiles={"triage": {"servers": [], "deny": ["s:*"]}})
    listed = app.json("profiles", MCPHOST_PROFILE="wrong")
    assert listed == [{"name": "triage", "servers": [], "deny": ["s:*"], "from": [str(app.config_file)]}]
    completed = app.run(_MCPHOST_COMPLETE="complete_bash", COMP_WORDS="mcphost ask -p tr", COMP_CWORD="3")
    assert completed.stdout.split() == ["triage"]
