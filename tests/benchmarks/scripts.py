"""Three jobs on real servers, with direct calls and with a script: python -m tests.benchmarks.scripts

The replies are scripted, as a capable model would give them. A token is taken to be four bytes of a request or a reply.
"""

import ast
import csv
import json
import random
import re
import sqlite3
import statistics
import subprocess
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from tests.benchmarks.bench import Model, config, enter_scratch_home, measure, stub
from tests.support import tools
from tests.support.model import results

PHRASE = "penalty for late delivery"
WORDS = re.findall(
    r"\w+", "the parties agree that goods services notice term payment shall within days invoice written period"
)
TASKS = {
    "join": "Join {desk}/orders.csv with the customers table, and write the total for each region to {desk}/report.md.",
    "find": f"Which files in {{desk}}/contracts mention a '{PHRASE}'?",
    "save": "Save the whole result of SELECT * FROM events to {desk}/events.txt.",
}


def install():
    sqlite = tools.install_python("sqlite", "mcp<2", "mcp-server-sqlite") / "mcp-server-sqlite"
    return tools.node_bin() / "mcp-server-filesystem", sqlite


def set_up(filesystem, sqlite):
    """Returns the folder, the servers, and the total of each region."""
    chance = random.Random(1)
    desk = Path("desk").absolute()
    (desk / "contracts").mkdir(parents=True)
    for number in range(200):
        words = chance.choices(WORDS, k=300) + [PHRASE] * (number % 70 == 7)
        (desk / f"contracts/{number:03}.txt").write_text(" ".join(words))
    regions = {id: chance.choice(["north", "south", "east", "west"]) for id in range(2000)}
    buyers = chance.sample(sorted(regions), 300)
    orders = [(number, chance.choice(buyers), chance.randint(1, 900)) for number in range(5000)]
    (desk / "orders.csv").write_text("order,customer_id,amount\n" + "".join(f"{a},{b},{c}\n" for a, b, c in orders))
    with closing(sqlite3.connect("shop.db")) as database, database:
        database.execute("CREATE TABLE customers (id INTEGER, name TEXT, region TEXT)")
        database.executemany("INSERT INTO customers VALUES (?, 'Customer ' || ?1, ?)", regions.items())
        database.execute("CREATE TABLE events (id INTEGER, note TEXT)")
        database.executemany(
            "INSERT INTO events VALUES (?, ?)", [(n, " ".join(chance.choices(WORDS, k=25))) for n in range(10_000)]
        )
    totals = Counter()
    for _, buyer, amount in orders:
        totals[regions[buyer]] += amount
    servers = {
        "files": {"command": str(filesystem), "args": [str(desk)]},
        "db": {"command": str(sqlite), "args": ["--db-path", str(Path("shop.db").absolute())]},
    }
    return desk, servers, totals


def report_of(totals):
    return "".join(f"- {region}: {total}\n" for region, total in sorted(totals.items()))


# Each way to do a job is a generator. It yields the model's replies, and is sent the results of its calls.


def cut_at(text):
    """The start of a cut result, its id, and where to read on."""
    id, offset = re.search(r"read_result with id=(\d+), and offset=(\d+)", text).groups()
    return text[: int(offset)], int(id), int(offset)


def page_of(text):
    """A page of `read_result`, and where the next begins, if there is one."""
    page, _, note = text.rpartition("\n[Characters")
    more = re.search(r"offset=(\d+)", note)
    return page, more and int(more[1])


def join_directly(desk):
    table = ("db__describe_table", {"table_name": "customers"})
    first, _ = yield [("files__read_text_file", {"path": f"{desk}/orders.csv"}), table]
    text, id, offset = cut_at(first)
    while offset:
        (result,) = yield [("read_result", {"id": id, "offset": offset})]
        page, offset = page_of(result)
        text += page
    orders = list(csv.DictReader(text.splitlines()))
    ids = ",".join(sorted({order["customer_id"] for order in orders}))
    (rows,) = yield [("db__read_query", {"query": f"SELECT id, region FROM customers WHERE id IN ({ids})"})]
    regions = {row["id"]: row["region"] for row in ast.literal_eval(rows)}
    totals = Counter()
    for order in orders:  # in the model's head, with no slip
        totals[regions[int(order["customer_id"])]] += int(order["amount"])
    yield [("files__write_file", {"path": f"{desk}/report.md", "content": report_of(totals)})]
    yield "The report is written."


def join_by_script(desk):
    sample = ("db__read_query", {"query": "SELECT * FROM customers LIMIT 2"})
    yield [("files__read_text_file", {"path": f"{desk}/orders.csv", "head": 3}), sample]
    code = f"""
import csv, re
orders = await call("files:read_text_file", {{"path": "{desk}/orders.csv"}})
rows = await call("db:read_query", {{"query": "SELECT id, region FROM customers"}})
regions = dict(re.findall(r"'id': (\\d+), 'region': '(\\w+)'", rows["text"]))
totals = {{}}
for order in csv.DictReader(orders["text"].splitlines()):
    region = regions[order["customer_id"]]
    totals[region] = totals.get(region, 0) + int(order["amount"])
report = "".join(f"- {{region}}: {{total}}\\n" for region, total in sorted(totals.items()))
await call("files:write_file", {{"path": "{desk}/report.md", "content": report}})
report
"""
    yield [("run_script", {"code": code})]
    yield "The report is written."


def find_directly(desk):
    (listing,) = yield [("files__list_directory", {"path": f"{desk}/contracts"})]
    paths = [f"{desk}/contracts/{name}" for name in re.findall(r"\d+\.txt", listing)]
    (text,) = yield [("files__read_multiple_files", {"paths": paths})]
    _, id, _ = cut_at(text)
    (hits,) = yield [("read_result", {"id": id, "search": PHRASE})]
    # The phrase ends each file that has it, so each hit shows the name of the next.
    yield " ".join(f"{int(number) - 1:03}.txt" for number in re.findall(r"(\d+)\.txt", hits))


def find_by_script(desk):
    code = f"""
listing = await call("files:list_directory", {{"path": "{desk}/contracts"}})
for line in listing["text"].splitlines():
    name = line.removeprefix("[FILE] ")
    text = (await call("files:read_text_file", {{"path": "{desk}/contracts/" + name}}))["text"]
    if "{PHRASE}" in text.lower():
        print(name, end=" ")
"""
    (output,) = yield [("run_script", {"code": code})]
    yield output.partition("\n")[0]


def save_directly(desk):
    """No tool appends, and no reply holds 2 MB, so each page goes to a file of its own."""
    (first,) = yield [("db__read_query", {"query": "SELECT * FROM events"})]
    page, id, offset = cut_at(first)
    for number in range(1000):
        write = ("files__write_file", {"path": f"{desk}/events.txt.{number:03}", "content": page})
        if not offset:
            yield [write]
            yield "It is saved, in parts."
        _, result = yield [write, ("read_result", {"id": id, "offset": offset})]
        page, offset = page_of(result)


def save_by_script(desk):
    code = f"""
rows = await call("db:read_query", {{"query": "SELECT * FROM events"}})
await call("files:write_file", {{"path": "{desk}/events.txt", "content": rows["text"]}})
len(rows["text"])
"""
    yield [("run_script", {"code": code})]
    yield "It is saved."


def no_script_needed(desk):
    yield [("files__read_text_file", {"path": f"{desk}/contracts/000.txt"})]
    yield "It is about payment."


def play(way, task, desk, servers, code_mode, expect=""):
    """Returns the requests and the tokens."""
    replies = way(desk)
    sizes = []
    calls = []

    def reply(body):
        nonlocal calls
        if not body.get("tools"):
            answer = "The summary: the job is under way."
        elif calls:
            answer = calls = replies.send(results(body)[-len(calls) :])
        else:
            answer = calls = next(replies)
        sizes.append(len(json.dumps([body, answer])) // 4)
        return answer

    command = config("job", servers, Model(reply), context_window=200_000)
    Path("job.toml").write_text(f'code_mode = "{code_mode}"\n' + Path("job.toml").read_text())
    measure([*command, "ask", task.format(desk=desk), "--yes", "--max-steps", "200"], expect)
    return len(sizes), sum(sizes)


def compare(desk, servers, totals):
    jobs = [
        ("Join 5,000 rows of CSV with SQLite", "join", join_directly, join_by_script, ""),
        ("Find a phrase in 200 files", "find", find_directly, find_by_script, "007.txt 077.txt 147.txt"),
        ("Save a 2 MB result", "save", save_directly, save_by_script, ""),
    ]
    print("| Job | Direct: requests | tokens | Script: requests | tokens |\n|---|---|---|---|---|")
    rows = []
    for title, task, directly, by_script, expect in jobs:
        rows.append([])
        for way, code_mode in ((directly, "off"), (by_script, "on")):
            rows[-1] += play(way, TASKS[task], desk, servers, code_mode, expect)
            if task == "join":
                assert (desk / "report.md").read_text() == report_of(totals)
                (desk / "report.md").unlink()
        print_row(title, rows[-1])
    assert "".join(part.read_text() for part in sorted(desk.glob("events.txt.*"))) == (desk / "events.txt").read_text()
    print_row("All three", map(sum, zip(*rows, strict=True)))
    plain = [play(no_script_needed, "What is 000.txt about?", desk, servers, mode) for mode in ("off", "on")]
    print_row("One call, and no use for a script", [*plain[0], *plain[1]])


def print_row(title, figures):
    print(f"| {title} | {' | '.join(f'{figure:,}' for figure in figures)} |", flush=True)


def tools_own_seconds():
    """Of one call, over bare pipes."""
    entry = stub()
    request = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "add", "arguments": {"a": 1, "b": 2}},
    }
    times = []
    with subprocess.Popen([entry["command"], *entry["args"]], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        for _ in range(1000):
            began = time.perf_counter()
            server.stdin.write(json.dumps(request).encode() + b"\n")
            server.stdin.flush()
            server.stdout.readline()
            times.append(time.perf_counter() - began)
    return statistics.median(times)


def overhead():
    costs = {}
    for calls in (1, 1000, 10_000):
        code = f'for n in range({calls}):\n    await call("s:add", {{"a": n, "b": 1}})'
        model = Model([("run_script", {"code": code})], lambda body: results(body)[0])
        costs[calls] = measure([*config("many", {"s": stub()}, model), "ask", "go", "--yes"], f"{calls:,} ok")
    added = (costs[10_000][0] - costs[1][0]) / 9999 - tools_own_seconds()
    memory = ", ".join(f"{megabytes:.0f} MB for {calls:,}" for calls, (_, megabytes) in costs.items())
    print(f"\nA script's call adds {added * 1000:.2f} ms to the tool's own time. Peak memory: {memory}.")


if __name__ == "__main__":
    programs = install()
    with enter_scratch_home():
        compare(*set_up(*programs))
        overhead()
