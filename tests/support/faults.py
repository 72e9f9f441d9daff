"""A server that misbehaves, beside one that must keep working."""

from contextlib import asynccontextmanager

from mcphost.events import Notice


@asynccontextmanager
async def beside_a_healthy_one(app, entry):
    """Yields the client and its notices. The faulty server is called `s`."""
    notices = []

    def keep_notice(event):
        if isinstance(event, Notice):
            notices.append(event.text)

    app.configure(servers={"s": entry, "healthy": app.stub()})
    async with app.open(on_event=keep_notice) as client:
        await client.servers.start()
        yield client, notices
        assert (await client.call("healthy", "add", {"a": 1, "b": 1})).text == "2"
