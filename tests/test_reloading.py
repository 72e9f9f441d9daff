"""`/reload` takes up the config, and keeps what the user chose."""

import pytest

from tests.support.model import Model


@pytest.fixture
def configure(app):
    """Write a config that names this model, always of the same provider."""
    provider = {"base_url": app.serve(Model("Hi.")).url + "/v1"}
    return lambda model: app.configure(servers={}, providers={"mock": provider}, model=f"mock/{model}")


def model_after_reload(chat, configure, model):
    chat.idle()
    times = chat.text.count("Reloaded")
    configure(model)
    chat.say("/reload")
    chat.see("Reloaded", times + 1)
    chat.idle()
    return chat.toolbar.split()[0]


def test_a_chat_follows_the_configs_model_until_one_is_chosen(app, configure):
    configure("first")
    chat = app.terminal()
    assert model_after_reload(chat, configure, "second") == "mock/second"
    chat.say("/model mock/second")
    chat.say("/new")
    assert model_after_reload(chat, configure, "third") == "mock/second"


def test_the_model_of_the_command_line_stays(app, configure):
    configure("first")
    chat = app.terminal("--model", "mock/mine")
    assert model_after_reload(chat, configure, "second") == "mock/mine"


def test_a_resumed_conversation_keeps_its_own_model(app, configure):
    configure("first")
    chat = app.terminal("--resume", app.ask("Hello.").conversation)
    assert model_after_reload(chat, configure, "second") == "mock/first"


@pytest.mark.anyio
@pytest.mark.parametrize("profile", ["", "globbed"])
async def test_a_server_that_was_switched_by_hand_stays_so(app, profile):
    def configure(entry, **more):
        servers = {"s1": app.stub(entry), "s2": app.stub(entry | {"disabled": True})} | more
        app.configure(servers=servers, profiles={"globbed": {"servers": ["s*"]}})

    configure({})
    async with app.open(profile=profile) as client:
        await client.servers.switch("s1", on=False)
        await client.servers.switch("s2", on=True)
        configure({"timeout": 77}, s3=app.stub())
        await client.reload()
        assert [server.name for server in client.servers.status() if server.state != "off"] == ["s2", "s3"]
