"""`run_script`: the model writes Python that makes many calls, and gets only what it prints."""

from mcphost.agent.host_tools import Workspace
from mcphost.data import Json

LEAST_WINDOW = 32_000  # tokens. Models with less are seldom strong enough to write one

RUN_SCRIPT: Json = {
    "name": "run_script",
    "description": (
        "Run Python that calls the other tools. Use it for many calls, or to filter data or pass it between tools"
        " without reading it. You get only what it prints, and its last expression.\n"
        '`r = await call("TOOL", {...})` takes a tool\'s name. r["text"] is the whole text. r["data"] is the structured'
        " content, else the text parsed as JSON or a Python literal, else None. Print a sample if you do not know a"
        " result's shape. A tool's error raises RuntimeError. If the user denies a call, the script ends.\n"
        "`result(N)` gives the same for an earlier result that was cut, by the id in its note.\n"
        "It is a subset of Python, with top-level await, 20,000 calls, and no files, network or environment of its own."
        " Modules: json, re, csv, math, datetime, collections, itertools, functools, statistics, decimal, hashlib,"
        " base64, random, and asyncio for gather (no return_exceptions). No io (give csv text.splitlines()), ast, eval,"
        " operator, string, urllib, yield, del or subclassing. No variable outlasts a script."
    ),
    "parameters": {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]},
}


def is_offered(code_mode: str, window: int) -> bool:
    if code_mode == "auto":
        return window >= LEAST_WINDOW
    return code_mode == "on"


class RunScript:
    definition = RUN_SCRIPT

    async def run(self, arguments: Json, workspace: Workspace) -> str:
        from mcphost.agent.scripts.script import Script  # most conversations never need the interpreter

        return await Script(arguments["code"], workspace).run()
