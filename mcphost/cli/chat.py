"""chat."""

from mcphost.cli.options import Asking, Common, Resuming


async def chat(common: Common, asking: Asking, resuming: Resuming) -> int:
    """Chat with a model that can use your servers' tools."""
    import sys
    from contextlib import closing

    from mcphost.chat import welcome
    from mcphost.chat.repl import Repl, run_piped
    from mcphost.chat.session import Session
    from mcphost.cli.conversation import NothingChosenError, open_chat
    from mcphost.cli.exit_codes import exit_code
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import can_ask, note
    from mcphost.terminal.screen import Screen

    screen = Screen("all")
    async with opened("chat", common, asking, screen) as client:
        if can_ask() and not await welcome.offer_trust(client):
            await welcome.offer_import(client)
        try:
            opened_chat, resumed = await open_chat(client, asking, resuming)
        except NothingChosenError as error:
            note(str(error))
            return 0
        with closing(Session(client, screen, opened_chat)) as session:
            if sys.stdin.isatty() and sys.stdout.isatty():
                if can_ask():
                    await welcome.offer_instructions(client)
                await Repl(session, demo=common.demo, resumed=resumed).run()
                return 0
            if resumed:
                session.show_resumed(resumed)
            await run_piped(session)
            return exit_code(session.failures)
