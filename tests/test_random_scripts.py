"""Whatever a script does, and however it is stopped, the server's own record holds no call that should not be there."""

import asyncio
import random
from collections import Counter

import pytest

from mcphost import Answerers, Choice
from mcphost.events import CallStarted, ScriptEnded
from tests.support.backend import ScriptedBackend

pytestmark = pytest.mark.anyio

# Each takes any arguments. The first is marked read-only, and the last always fails.
TOOLS = ["sleep", "write", "echo", "slow_write", "pid", "fail"]
PRELUDE = """
import asyncio
made = [0]
def tagged(tool, seconds):
    made[0] += 1
    return call("s:" + tool, {"seconds": seconds, "tag": f"NAME-{made[0]}"})
"""


def random_call(chance):
    return f'tagged("{chance.choice(TOOLS)}", {chance.choice([0, 0, 0.01, 0.03])})'


def random_block(chance, depth):
    lines = []
    for _ in range(chance.randint(1, 3)):
        lines += random_statement(chance, depth)
    return lines


def random_statement(chance, depth):
    def inside():
        return [f"    {line}" for line in random_block(chance, depth + 1)]

    kinds = ["call"] * 4 + ["gather"] * 3 + ["not awaited", "task", "task", "error"]
    if depth < 2:
        kinds += ["loop", "try", "try", "finally"]
    match chance.choice(kinds):
        case "call":
            return [f"await {random_call(chance)}"]
        case "gather":
            return [f"await asyncio.gather({', '.join(random_call(chance) for _ in range(chance.randint(2, 6)))})"]
        case "not awaited":
            return [random_call(chance)]
        case "task":
            return [f"asyncio.create_task({random_call(chance)})"]
        case "error":
            return ["1 / 0"]
        case "loop":
            return ["for _ in range(3):", *inside()]
        case "try":
            return ["try:", *inside(), "except BaseException:", *inside()]
    return ["try:", *inside(), "finally:", *inside()]


class Trial:
    """One script, with a person who answers at random, and perhaps a Ctrl-C."""

    def __init__(self, name, chance):
        self.name = name
        self.chance = chance
        self.code = PRELUDE.replace("NAME", name) + "\n".join(random_block(chance, 0) + random_block(chance, 0))
        self.approved = set()  # tags, and the tools that were allowed for the whole script
        self.started = []
        self.started_by_the_end = None
        self.started_by_the_denial = None

    async def approve(self, question):
        await asyncio.sleep(self.chance.choice([0, 0.01]))
        kind = self.chance.choice(["once"] * 6 + ["script", "no"])
        if kind == "no":
            self.started_by_the_denial = list(self.started)
        elif kind == "script" and question.lasting:
            self.approved.add(question.tool.name)
        else:
            self.approved.add(question.arguments["tag"])
        return Choice(kind)

    def note(self, event):
        if isinstance(event, CallStarted):
            self.started.append(event.call.arguments["tag"])
        if isinstance(event, ScriptEnded):
            self.started_by_the_end = list(self.started)

    async def run(self, client, backend):
        backend.script[:] = [[("run_script", {"code": self.code})], "Done.", "Done."]
        async with client.chat() as chat:
            with chat.events.subscribe(self.note):
                turn = asyncio.create_task(chat.ask("go"))
                await asyncio.wait([turn], timeout=self.chance.choice([None, None, self.chance.uniform(0.02, 0.1)]))
                turn.cancel()
                await asyncio.wait([turn])
                if len(backend.script) == 2:
                    await chat.retry()
                await asyncio.sleep(0.02)  # for any call that was left behind to show
            self.calls = {call.arguments["tag"]: call for call in chat.calls if call.script}


@pytest.mark.parametrize("seed", range(3))
async def test_no_call_is_unapproved_unlogged_repeated_or_late(app, seed):
    chance = random.Random(seed)
    denied, always_asked, *others = chance.sample(TOOLS[1:], 5)
    allowed = ["sleep", *others[:2]]
    rules = {"allow": [f"s:{tool}" for tool in allowed], "ask": [f"s:{always_asked}"]}
    rules["deny"] = [{"tool": f"s:{denied}", "args": {"seconds": 0.03}}]
    app.configure(approval=rules)
    trials = []
    backend = ScriptedBackend()
    async with backend.client(allow=(), answerers=Answerers(lambda question: trial.approve(question))) as client:
        await client.tools()
        while len(trials) < 20 or len(app.ledger()) < 50:  # how many calls arrive before a Ctrl-C depends on the speed
            trial = Trial(f"t{len(trials)}", random.Random(f"{seed} {len(trials)}"))
            trials.append(trial)
            await trial.run(client, backend)

    arrived = [(entry["tool"], entry["arguments"]) for entry in app.ledger()]
    logged = {entry["arguments"]["tag"]: entry for entry in app.audit() if entry["outcome"] != "not_run"}
    assert max(Counter(arguments["tag"] for _, arguments in arrived).values()) == 1
    for trial in trials:
        assert trial.started == (trial.started_by_the_end or []), trial.code
        if trial.started_by_the_denial is not None:
            assert trial.started == trial.started_by_the_denial, trial.code
    by_name = {trial.name: trial for trial in trials}
    for tool, arguments in arrived:
        tag = arguments["tag"]
        trial = by_name[tag.partition("-")[0]]
        assert (tool, arguments["seconds"]) != (denied, 0.03)
        assert tool in allowed or trial.approved & {tool, tag}, trial.code
        assert tag in trial.started, trial.code
        assert logged[tag]["outcome"] == trial.calls[tag].outcome, trial.code
