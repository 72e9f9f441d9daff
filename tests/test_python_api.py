"""The names that `mcphost` exports, with a server that lives in the program itself."""

import pytest
from mcp.server.mcpserver import MCPServer

import mcphost
from mcphost.events import CallEnded, CallStarted, TextDelta

pytestmark = pytest.mark.anyio


@pytest.fixture
def shop():
    server = MCPServer("shop")
    server.orders = []

    @server.tool()
    def order(item: str) -> str:
        server.orders.append(item)
        return f"ordered {item}"

    return server


async def test_with_no_callback_and_no_rule_the_models_calls_are_denied(app, shop):
    app.configure([("shop__order", {"item": "tea"})], "No luck.", servers={})
    async with mcphost.open_host(servers={"shop": shop}) as host:
        assert [tool.label for tool in await host.tools()] == ["shop:order"]
        assert (await host.ask("tea, please")).status == "denied"
        assert (await host.call("shop", "order", {"item": "jam"})).text == "ordered jam"
    assert shop.orders == ["jam"]


async def test_a_callback_approves_and_events_stream(app, shop):
    async def approve(question):
        return question.arguments["item"] == "tea"

    app.configure([("shop__order", {"item": "tea"}), ("shop__order", {"item": "gin"})], "Tea only.", servers={})
    async with mcphost.open_host(app.config_file, servers={"shop": shop}, approve=approve) as host:
        *events, answer = [event async for event in host.stream("drinks")]
    kinds = [type(event) for event in events if isinstance(event, CallStarted | CallEnded | TextDelta)]
    assert kinds == [CallStarted, CallEnded, CallEnded, TextDelta, TextDelta]
    assert isinstance(answer, mcphost.Answer)
    assert answer.answer == "Tea only."
    assert shop.orders == ["tea"]
