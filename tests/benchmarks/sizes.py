"""Times mcphost on large inputs: python -m tests.benchmarks.sizes"""

import json
import os
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

from tests.benchmarks.bench import MCPHOST, Model, add_then_answer, config, enter_scratch_home, measure, stub
from tests.servers.stub import tool
from tests.support.model import Events, delta, results
from tests.support.terminal import Terminal


def report(job, command, expect=""):
    seconds, megabytes = measure(command, expect)
    print(f"| {job} | {seconds:.2f} s | {megabytes:.0f} MB |", flush=True)


def on_a_terminal(job, command, end):
    began = time.perf_counter()
    terminal = Terminal(command, dict(os.environ), ".")
    seen = b""
    while end.encode() not in seen[-100_000:]:  # drawing the screen here would cost more than the program does
        seen += terminal.child.read_nonblocking(2**16, 120)
    print(f"| {job} | {time.perf_counter() - began:.2f} s | |", flush=True)
    terminal.close()


def servers():
    model = Model(lambda body: "Done." if results(body) else [("s__big", {"size": 50_000_000})])
    one = config("one", {"s": stub()}, model)
    measure([*one, "tools"])
    report("`call`, cold", [*one, "call", "s", "pid"])
    report(
        "`servers`, 20 that each sleep 1 s", [*config("twenty", {f"s{n}": stub(delay=1) for n in range(20)}), "servers"]
    )
    for size in (5, 50):
        report(f"`call`, {size} MB result", [*one, "call", "s", "big", f"size={size * 10**6}"])
    report("`call`, 50 MB result, kept alive", [*one, "call", "s", "big", f"size={50 * 10**6}", "--keep-alive", "1"])
    report("`ask`, 50 MB result", [*one, "ask", "go", "--yes"], "Done.")

    fields = {f"field_{n}": {"type": "string", "description": "What goes here, in a sentence."} for n in range(5)}
    Path("tools.json").write_text(json.dumps([tool(f"verb{n % 50}_noun{n // 50}", fields) for n in range(2000)]))
    finder = Model(lambda body: "Done." if results(body) else [("find_tools", {"query": "verb7 noun9"})])
    many = config("many", {"s": stub(tools_file="tools.json")}, finder)
    report("`tools`, 2,000 tools", [*many, "tools"])
    report("`tools --search`, 2,000 tools", [*many, "tools", "--search", "verb7 noun9"], "verb7_noun9")
    report("`call`, 2,000 tools", [*many, "call", "s", "verb7_noun9"])
    report("`ask` with a tool search, 2,000 tools", [*many, "ask", "go"], "Done.")


def conversations():
    for words in (5_000, 50_000):
        paragraph = ["Some ", "**bold** ", "and ", "`code` ", *["word "] * 45, "end.\n\n"]
        model = Model(
            Events([*(delta(content=word) for word in paragraph * (words // 50)), delta("stop", content="FIN")])
        )
        command = [*config("talk", {}, model), "ask", "go"]
        report(f"`ask`, {words:,}-word answer, to a pipe", command)
        on_a_terminal(f"`ask`, {words:,}-word answer, on a terminal", command, "FIN")
    chat = config("long", {"s": stub()}, Model(add_then_answer_each_turn), context_window=1_000_000)
    Path("turns.txt").write_text("".join(f"question {n}\n" for n in range(1000)))
    report("`chat`, 1,000 turns with a call each", ["sh", "-c", '"$@" < turns.txt', "sh", *chat, "--yes"])
    with closing(sqlite3.connect("mcphost.db")) as db:
        (id,) = db.execute("SELECT id FROM conversations WHERE command = 'chat'").fetchone()
    report("`ask --resume` after those", [*chat, "ask", "more", "--resume", id, "--yes"])
    report("`history show` of those", [MCPHOST, "history", "show", id])
    report("`history search`", [MCPHOST, "history", "search", "question 999"], id)


def add_then_answer_each_turn(body):
    return add_then_answer(body | {"messages": body["messages"][-1:]})


def audit():
    with closing(sqlite3.connect("mcphost.db")) as db, db:
        rows = ((time.time() - 10**6 + n, f"s{n % 20}", json.dumps({"path": f"/file/{n}"})) for n in range(10**6))
        db.executemany(
            "INSERT INTO audit VALUES (NULL, ?, 'ask', NULL, ?, 'read', ?, 'allowed', '--yes', 'ok', 0.01, NULL)", rows
        )
    report("`audit`, a million rows", [MCPHOST, "audit"])
    report("`audit --server --since`, a million rows", [MCPHOST, "audit", "--server", "none", "--since", "1d"])
    report("`audit --json`, all million", [MCPHOST, "audit", "--json"])
    report("`audit --prune`, half of them", [MCPHOST, "audit", "--prune", "500000s"])


def batches():
    model = Model(add_then_answer)
    command = [
        *config("rows", {"s": stub()}, model),
        "batch",
        "--jobs",
        "32",
        "--yes",
        "--overwrite",
        "-o",
        "out.jsonl",
    ]
    call = {"server": "s", "tool": "add", "args": {"a": 2, "b": 3}}
    for kind, row in (("direct calls", call), ("questions with a call each", {"prompt": "Add 2 and 3"})):
        for rows in (10_000, 100_000):
            Path("in.jsonl").write_text((json.dumps(row) + "\n") * rows)
            report(f"`batch`, {rows:,} {kind}", [*command, "in.jsonl"])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (servers, conversations, audit, batches)}
    print("| Job | Time | Peak memory |\n|---|---|---|")
    with enter_scratch_home():
        measure([MCPHOST, "audit"])
        for name in sys.argv[1:] or parts:
            parts[name]()
