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
    app.run("call", "files", "write_file", f"path={decomposed}", "content=gone", code=4)
    assert (project / "Privé/diary").read_text() == SECRET


@pytest.mark.parametrize("args", [{"*": "~/project/notes/private/**"}, {"path": "**/notes/private/*"}])
def test_moving_a_folder_above_a_denied_place_is_asked_about_whatever_allows_it(app, project, args):
    move = {"source": f"{project}/notes", "destination": "n*2"}
    serve(app, project, args, [("files__move_file", move)], "Done.")
    assert "may move or copy a folder" in app.run("ask", "go", "--yes", "--allow", "files:*", code=4).stderr
    app.run("call", "files", "move_file", "source=notes", "destination=n2", code=4)
    assert (project / "notes/private/plan").exists()
    app.run("call", "files", "move_file", "source=notes/open", "destination=notes/shown")

    call = app.terminal("call", "files", "move_file", "source=notes", "destination=n2")
    call.see("Allow? [y/e/n]")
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
