"""A back end that follows a script, for tests of the loop that need no HTTP."""

import inspect

from mcphost import Client, Options, Usage
from mcphost.models.backend import Limits
from mcphost.steps import Assistant, ToolRequest


class ScriptedBackend:
    """Each entry is an answer's text, a list of (name, arguments), an error, or a function that gives one of those."""

    def __init__(self, *script):
        self.script = list(script)
        self.requests = []

    def client(self, *, allow=("*:*",), **more):
        async def open_backend(provider, model):
            return self

        return Client(Options(model="ollama/scripted", allow=allow), open_backend=open_backend, **more)

    async def limits(self, emit):
        return Limits()

    async def reply(self, request, emit):
        self.requests.append(request)
        step = self.script.pop(0)
        if callable(step):
            step = step(request)
        if inspect.isawaitable(step):
            step = await step
        if isinstance(step, Exception):
            raise step
        # A count far below the size of the request would look as if the provider had cut it short.
        thousands = sum(len(message.text) for message in request.messages) // 4000
        usage = Usage(10 + 1000 * thousands, 1)
        if isinstance(step, str):
            return Assistant(step, usage=usage)
        requests = [ToolRequest(f"r{at}", name, arguments) for at, (name, arguments) in enumerate(step)]
        return Assistant(requests=requests, usage=usage)

    async def close(self):
        pass

    def texts(self):
        """Those of the last request."""
        return [message.text for message in self.requests[-1].messages]
