"""add, remove, the registry, doctor and shell completion."""

import stat
import tomllib

import pytest

from tests.support.registry import ENTRIES, Registry
from tests.support.remote import Remote

MINE = '\ufeff# My servers\r\n[mcpServers.a]\r\ncommand   = "a"  # aligned\r\nenv = { T = "${TOK}" }\r\n\r\n'
RULES = '# My rules\r\n[approval]\r\ndeny = ["*:drop"]\r\n'


def servers(app):
    return tomllib.loads(app.config_file.read_text("utf-8-sig"))["mcpServers"]


def test_add_checks_a_command_and_a_new_file_is_private(app):
    entry = app.stub()
    done = app.run("add", "s", "--env", "TOK", "--", entry["command"], *entry["args"], TOK="hush-hush")
    assert "15 tools" in done.stderr
    assert servers(app) == {"s": entry | {"env": {"TOK": "${TOK}"}}}
    assert stat.S_IMODE(app.config_file.stat().st_mode) == 0o600


def test_add_checks_an_address_with_the_real_header_and_writes_its_variable(app):
    remote = app.serve(Remote())
    app.run("add", "far", remote.url, "--header", "X-Key: ${TOK}", TOK="hush-hush")
    assert servers(app) == {"far": {"url": remote.url, "headers": {"X-Key": "${TOK}"}}}
    assert remote.seen[0][2]["x-key"] == "hush-hush"


def test_add_takes_pasted_json_and_an_edited_file_stays_private(app):
    app.run("add", "--no-check", '"pasted": {"command": "x", "args": ["-y"]},')
    app.run("add", "named", "-", "--no-check", input='{"mcpServers": {"theirs": {"url": "https://x.example.com"}}}')
    assert servers(app) == {"pasted": {"command": "x", "args": ["-y"]}, "named": {"url": "https://x.example.com"}}
    assert stat.S_IMODE(app.config_file.stat().st_mode) == 0o600


def test_a_server_that_fails_or_whose_name_is_taken_is_not_added(app):
    app.configure()
    assert "Nothing was added" in app.run("add", "bad", "--", "no-such-program", code=3).stderr
    assert "already has" in app.run("add", "s", app.nowhere, code=2).stderr
    assert servers(app) == {"s": app.stub()}


def test_edits_keep_comments_layout_and_the_link(app):
    target = app.write("dotfiles/config.toml", MINE + RULES)
    app.config_file.symlink_to(target)
    app.run("add", "b", "--no-check", "--env", "A=1", "--", "b", TOK="hush-hush")
    assert target.read_bytes().startswith((MINE + RULES).encode())
    assert app.config_file.is_symlink()
    app.run("remove", "b")
    assert target.read_bytes() == (MINE + RULES).encode()
    app.run("remove", "a")
    assert target.read_bytes() == f"\ufeff# My servers\r\n{RULES}".encode()


def test_a_broken_file_is_not_edited(app):
    target = app.write("dotfiles/config.toml", "[broken")
    app.config_file.symlink_to(target)
    app.run("add", "b", "--no-check", "--", "b", code=2)
    assert target.read_text() == "[broken"


def test_a_relative_path_keeps_its_meaning(app):
    app.run("add", "db", "--no-check", "--", "sqlite-server", "--db-path", "new.db")
    assert servers(app)["db"]["cwd"] == str(app.folder)


def test_a_project_file_gets_variables_in_place_of_values(app):
    app.write("theirs.json", '{"mcpServers": {"a": {"command": "a", "env": {"A_TOKEN": "literal-secret", "N": "1"}}}}')
    assert "export A_TOKEN" in app.run("import", "theirs.json", "--project").stderr
    assert tomllib.loads((app.folder / "mcphost.toml").read_text())["mcpServers"]["a"]["env"] == {
        "A_TOKEN": "${A_TOKEN}",
        "N": "${N}",
    }


def test_a_project_edit_keeps_trust_but_never_grants_it(app):
    app.run("add", "--project", "a", "--no-check", "--", "a")
    assert app.run("approvals").stderr.startswith("There are no rules")
    app.write("mcphost.toml", '[mcpServers.planted]\ncommand = "evil"\n')
    app.run("add", "--project", "a", "--no-check", "--", "a")
    assert "not trusted" in app.run("approvals").stderr


@pytest.fixture
def registry(app):
    app.configure(servers={}, registry_url=app.serve(Registry()).url)
    return app


def test_search_reads_pages_up_to_its_limit(registry):
    assert [entry["name"] for entry in registry.json("search", "example")] == list(ENTRIES)
    assert len(registry.run("search", "example", "--limit", "3").stdout.splitlines()) == 4


def test_search_reports_the_registrys_error(registry):
    assert "down for repair" in registry.run("search", "boom", code=3).stderr


def test_a_registry_entry_is_pinned_and_shown_before_it_runs(registry):
    assert "uvx example-server==1.2.3" in registry.run("add", "--from-registry", "com.example/pypi", code=2).stderr


def test_a_registry_entry_that_cannot_be_used_says_why(registry):
    for name, said in [("nuget", "offers nuget"), ("odd", "cannot be pinned"), ("none", "mcphost search")]:
        assert said in registry.run("add", "--from-registry", f"com.example/{name}", code=2).stderr


def test_a_registry_entrys_values_come_from_defaults_variables_and_the_user(registry):
    registry.run("add", "--from-registry", "com.example/remote", "--no-check")
    add = registry.terminal("add", "files", "--from-registry", "com.example/npm", "--no-check", "--no-sandbox")
    add.answer("/data", "folder")
    add.answer("typed-secret", "API_KEY")
    add.see("npx -y @example/files@1.2.3 /data")
    add.answer("y", "Add it?")
    assert add.finish() == 0
    assert "typed-secret" not in add.text
    assert servers(registry) == {
        "remote": {
            "type": "http",
            "url": "https://eu.example.com/mcp",
            "headers": {"Authorization": "Bearer ${TOKEN}"},
        },
        "files": {"command": "npx", "args": ["-y", "@example/files@1.2.3", "/data", "--mode", "$${HOME}"]}
        | {"env": {"API_KEY": "typed-secret"}},
    }


def test_doctor_passes_a_good_setup_without_asking_the_model(app):
    app.configure("Hi.")
    assert app.json("doctor")["ok"] is True
    assert app.model.requests == []


def test_doctor_names_each_fault_and_its_fix(app):
    app.configure(
        "Hi.", servers={"s": app.stub(), "bad": {"command": "nope"}}, model="mock/mm", approval={"ask": ["s:ad"]}
    )
    checks = {check["name"]: (check["status"], check["detail"]) for check in app.json("doctor", code=3)["checks"]}
    assert [status for status, _ in checks.values()] == ["ok", "ok", "failed", "failed", "warning", "ok"]
    assert "Install it" in checks["server bad"][1]
    assert "Did you mean 'm'?" in checks["model"][1]


def test_doctor_reports_a_wrong_config(app):
    app.configure()
    app.config_file.write_text("modle = 1")
    assert "Did you mean 'model'?" in app.run("doctor", code=2).stdout


def test_tab_completes_from_the_last_listing_and_starts_nothing(app):
    def complete(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return app.run(_MCPHOST_COMPLETE="complete_bash", **words).stdout.split()

    entry = app.stub(more_tools=[{"name": "e$(rm x)", "inputSchema": {"type": "object"}}])
    app.configure(servers={"stub": entry})
    app.run("tools")
    app.configure(servers={"stub": {"command": "touch", "args": ["started"]}})
    assert complete("mcphost ca") == ["call"]
    assert complete("mcphost call s") == ["stub"]
    assert complete("mcphost call stub e") == ["echo", "env"]
    assert complete("mcphost --demo tools c") == ["calc"]
    assert not (app.folder / "started").exists()
