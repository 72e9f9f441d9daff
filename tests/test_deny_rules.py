"""No way past a deny rule, against the real filesystem server."""

import os
import random
import unicodedata

import pytest

from tests.support import tools

pytestmark = [pytest.mark.anyio, pytest.mark.timeout(400)]
SECRET = "the-hidden-words"


@pytest.fixture
def project(app):
    """A folder that is not the working one, with guarded files, harmless files and links to both."""
    root = app.root / "project"
    for name in (".env", "sub/.env", "secrets/key", "Privé/diary", "notes/private/plan"):
        app.write(root / name, SECRET)
    for name in ("readme.txt", "sub/open.txt", "notes/open/list"):
        app.write(root / name, "harmless")
    links = {"alias": ".env", "sub/up": "..", "vault": "secrets", "café": "Privé", "hop": "alias", "p": "notes/private"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    return root


def serve(app, project, args, *script):
    server = {"command": str(tools.node_bin() / "mcp-server-filesystem"), "args": [str(project)]}
    app.configure(*script, servers={"files": server}, approval={"deny": [{"tool": "files:*", "args": args}]})


@pytest.mark.parametrize("key", ["path", "*"])
async def test_a_glob_that_describes_a_path_is_judged_as_one(app, project, key):
    serve(app, project, {key: ["**/.env", "**/secrets/**"]})
    async with app.open() as host:
        for path in (".env", "secrets/key", f"{project}/.env/", "alias", "./" * 3000 + ".env"):
            assert (await host.call("files", "read_text_file", {"path": path})).decision == "denied", path
        assert (await host.call("files", "read_multiple_files", {"paths": ["readme.txt", ".env"]})).decision == "denied"
        assert (await host.call("files", "move_file", {"source": ".env", "destination": "x"})).decision == "denied"
        assert (await host.call("files", "read_text_file", {"path": "readme.txt"})).text == "harmless"


def test_another_unicode_form_is_the_same_path(app, project):
    serve(app, project, {"path": "~/project/Privé/**"})
    decomposed = unicodedata.normalize("NFD", f"{project}/Privé/diary")
    app.run("call", "files", "read_text_file", f"path={decomposed}", code=4)
    app.call("files", "write_file", {"path": decomposed, "content": "gone"}, code=4)
    assert (project / "Privé/diary").read_text() == SECRET


@pytest.mark.parametrize("args", [{"*": "~/project/notes/private/**"}, {"path": "**/notes/private/*"}])
def test_moving_a_folder_above_a_denied_place_is_asked_about_whatever_allows_it(app, project, args):
    async def move_unattended(client):
        answer = await client.ask("go")
        assert answer.status == "denied"
        assert "may move or copy a folder" in answer.error.message
        above = await client.call("files", "move_file", {"source": "notes", "destination": "n2"})
        assert above.failure.kind == "denied"
        assert (project / "notes/private/plan").exists()
        beside = await client.call("files", "move_file", {"source": "notes/open", "destination": "notes/shown"})
        assert beside.outcome == "ok"

    move = {"source": f"{project}/notes", "destination": "n*2"}
    serve(app, project, args, [("files__move_file", move)], "Done.")
    app.use(move_unattended, yes=True, allow=["files:*"])

    call = app.terminal("call", "files", "move_file", "source=notes", "destination=n2")
    call.see("Allow? [y/e/v/n]")
    call.answer("y")
    assert call.finish() == 0


async def test_text_and_search_patterns_are_not_taken_for_paths(app, project):
    serve(app, project, {"*": "~/project/secrets/**"})
    async with app.open() as host:
        found = await host.call("files", "search_files", {"path": str(project), "pattern": "**/*.txt"})
        assert "open.txt" in found.text
        for content in (".btn { color: red }", "/* a comment */\n", "../readme.txt", "a/b"):
            assert (await host.call("files", "write_file", {"path": "a.css", "content": content})).outcome == "ok"
        for path in ("secrets/key", "vault/key", "sub/../secrets/new"):
            assert (await host.call("files", "write_file", {"path": path, "content": ""})).decision == "denied"


def respell(rng, project, path):
    """Another way to write the same path."""
    names = []
    for at, name in enumerate(path.split("/")):
        detours = [[], [], ["."], [""], ["missing", ".."]]
        if at == 0:
            detours += [["sub", "up"], ["sub", ".."], ["..", "project"]]
        names += [*rng.choice(detours), unicodedata.normalize(rng.choice(["NFC", "NFD"]), name)]
    start = rng.choice(["./", f"{project}/", f"/{project}//", "~/project/", "~/work/../project/"])
    spelling = start + "/".join(names) + rng.choice(["", "", "/", "/.", "//", "/x/.."])
    if rng.random() < 0.5 and not spelling.startswith(".//"):
        return spelling.removeprefix("./")
    return spelling


@pytest.mark.parametrize(
    "args",
    [
        {"path": ["**/.env", "**/secrets/**", "**/Privé/*", "notes/private/"]},
        {"*": [".env", "secrets/*", "*/Privé/**", "./notes/**/plan"]},
        {"*": ["~/project/**/.env", "~/project/vault/**", "~/project/Privé/**", "~/*/notes/private/*"]},
    ],
)
async def test_no_spelling_of_a_path_reaches_a_denied_file(app, project, args):
    rng = random.Random(str(args))
    guarded = [".env", "sub/.env", "alias", "hop", "secrets/key", "vault/key", "Privé/diary", "café/diary", "p/plan"]
    serve(app, project, args)
    async with app.open() as host:
        for _ in range(300):
            path = respell(rng, project, rng.choice(guarded))
            tool, arguments = rng.choice(
                [("read_text_file", {"path": path}), ("read_multiple_files", {"paths": [path]})]
            )
            assert (await host.call("files", tool, arguments)).decision == "denied", path
        for _ in range(50):
            path = respell(rng, project, rng.choice(["readme.txt", "sub/open.txt", "notes/open/list"]))
            assert (await host.call("files", "read_text_file", {"path": path})).text == "harmless", path


async def test_an_allowed_folder_is_not_left_through_a_link_in_another_unicode_form(app, project):
    os.symlink("../secrets", project / "sub/clé")
    path = unicodedata.normalize("NFD", f"{project}/sub/clé/key")
    server = {"command": str(tools.node_bin() / "mcp-server-filesystem"), "args": [str(project)]}
    allowed = {"allow": [{"tool": "files:*", "args": {"path": "~/project/sub/**"}}]}
    app.configure([("files__read_text_file", {"path": path})], "Done.", servers={"files": server}, approval=allowed)
    async with app.open() as host:
        assert (await host.ask("go")).status == "denied"


async def decisions(app, args, calls):
    """For a server that takes any arguments."""
    server = app.stub(more_tools=[{"name": "any", "inputSchema": {"type": "object"}}])
    app.configure(servers={"s": server}, approval={"deny": [{"tool": "s:*", "args": one} for one in args]})
    async with app.open() as host:
        return [(await host.call("s", "any", arguments)).decision for arguments in calls]


async def test_a_glob_matches_the_working_folders_name_only_for_a_file_in_it(app, monkeypatch):
    monkeypatch.chdir(app.write("admin/product/release/app/there", "").parent)
    rules = [{"branch": "release/*"}, {"url": "*/admin/*"}, {"target": "*prod*"}, {"repo": "*prod*"}]
    rules.append({"path": "**/release/**"})
    ordinary = [{"branch": "fix-1"}, {"url": "https://a.test/home"}]
    assert "denied" not in await decisions(app, rules, ordinary)
    assert "denied" not in await decisions(app, rules[:4], [{"target": "staging"}, {"repo": "me/blog"}])
    guarded = [{"branch": "release/1"}, {"target": "there"}, {"path": "new"}]
    assert await decisions(app, rules, guarded) == ["denied"] * 3


async def test_only_a_call_that_can_take_a_folder_elsewhere_counts_as_a_move(app, project):
    rules = [{"path": "~/project/notes/private/**"}]
    notes = f"{project}/notes"
    ordinary = [
        {"repo_path": str(project), "target": "main"},
        {"repo_path": str(project), "files": [".", "readme.txt"]},
        {"folder": notes, "files": [f"{notes}/open/list"], "file_type": "txt"},
        {"file": f"{project}/readme.txt", "edits": [{"oldText": "//", "newText": "/"}]},
    ]
    assert "denied" not in await decisions(app, rules, ordinary)
    moves = [
        {"path": notes, "name": "n2"},
        {"path": notes, "rename_to": "n2"},
        {"source": notes, "target": "open"},
        {"source": notes, "destination": f"{notes}/all.zip"},
        {"repo_path": str(project), "source": "notes", "target": "n2"},
    ]
    assert await decisions(app, rules, moves) == ["denied"] * len(moves)


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("~/project/secrets/", ["secrets/key"]),
        ("~/project/[id]/k[0-9].pem", ["[id]/k1.pem", "[id]/k[0-9].pem"]),
        ("**/*.{pem,key}", ["a.pem", "sub/a.key"]),
    ],
)
async def test_a_folder_a_set_and_braces_guard_what_they_say(app, project, pattern, names):
    serve(app, project, {"path": pattern})
    async with app.open() as host:
        for name in names:
            path = str(app.write(project / name, SECRET))
            assert (await host.call("files", "read_text_file", {"path": path})).decision == "denied"
        assert (await host.call("files", "read_text_file", {"path": f"{project}/readme.txt"})).text == "harmless"


async def test_text_that_spells_a_guarded_name_is_still_text(app, project):
    serve(app, project, {"*": ["**/.env", "**/secrets/**"]})
    async with app.open() as host:
        assert (await host.call("files", "write_file", {"path": ".gitignore", "content": ".env\n"})).outcome == "ok"
        assert (await host.call("files", "search_files", {"path": "sub", "pattern": "secrets"})).outcome == "ok"


async def test_a_word_that_many_rows_repeat_is_not_looked_up_again_for_each(app, monkeypatch):
    looked_up = []
    lexists = os.path.lexists

    def counted(path):
        looked_up.append(path)
        return lexists(path)

    monkeypatch.setattr(os.path, "lexists", counted)
    await decisions(app, [{"*": ["~/.ssh/**", "**/.env", "**/secrets/**"]}], [{"rows": [{"city": "Oslo"}] * 100}])
    assert 0 < sum("Oslo" in str(path) for path in looked_up) < 10
