"""Times mcphost on large inputs: python -m tests.benchmarks.sizes --help"""

import argparse
import json
import os
import resource
import shutil
import sqlite3
import statistics
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from mcphost.store.audit_parts import PART_ROWS, AuditParts
from mcphost.store.database import Database
from mcphost.store.migrations import MIGRATIONS
from tests.benchmarks.bench import MCPHOST, Model, add_then_answer, config, enter_scratch_home, measure, stub
from tests.servers.stub import tool
from tests.support import tools
from tests.support.model import Events, delta, results
from tests.support.terminal import Terminal

# In a job's words, these stand for what differs from one program to the other.
CHAT_ID = "<the long chat's id>"
OUTPUT = "<the output file>"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # 0 where it is not known


class Program:
    """An mcphost command with a store of its own, since an older version cannot open that of a newer one."""

    def __init__(self, path, folder):
        self.home = Path(folder).absolute()
        self.home.mkdir()
        self.own_words = {MCPHOST: path, OUTPUT: str(self.home / "out.jsonl")}
        self.run([MCPHOST, "audit"])  # makes the store

    def store(self):
        return closing(sqlite3.connect(self.home / "mcphost.db"))

    def run(self, command, expect=""):
        expect = self.own_words.get(expect, expect)
        cpu_before = cpu_of_children()
        seconds, megabytes = measure(self._own(command), expect, MCPHOST_HOME=str(self.home))
        return Cost(seconds, cpu_of_children() - cpu_before, megabytes)

    def run_on_a_terminal(self, command, expect):
        cpu_before = cpu_of_children()
        began = time.perf_counter()
        terminal = Terminal(self._own(command), os.environ | {"MCPHOST_HOME": str(self.home)}, ".")
        seen = b""
        while expect.encode() not in seen[-100_000:]:  # drawing the screen here would cost more than the program does
            seen += terminal.child.read_nonblocking(2**16, 120)
        seconds = time.perf_counter() - began
        terminal.close()
        return Cost(seconds, cpu_of_children() - cpu_before, 0)

    def _own(self, command):
        return [self.own_words.get(word, word) for word in command]


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Table:
    """A row for each job. The programs take turns, so that a busy moment costs them alike."""

    def __init__(self, programs, runs):
        self.programs = programs
        self._runs = runs
        titles = ["Job", "Time", "Peak memory"]
        if len(programs) > 1:
            titles += ["The other's time", "Its memory", "Ratio", "Ratio of CPU time"]
        print_row(titles)
        print("|---" * len(titles) + "|")

    def add(self, job, command, expect="", *, once=False, run=Program.run):
        """`once` is for a job that is long, or that changes what a second run would find."""
        runs = self._runs
        if once:
            runs = 1
        costs = {program: [] for program in self.programs}
        for _ in range(runs):
            for program in self.programs:
                costs[program].append(run(program, command, expect))

        ours, *others = map(median_cost, costs.values())
        cells = [job, *time_and_memory(ours)]
        for other in others:
            cells += time_and_memory(other)
            cells += [f"{ours.seconds / other.seconds:.2f}", f"{ours.cpu_seconds / other.cpu_seconds:.2f}"]
        print_row(cells)


def median_cost(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def time_and_memory(cost):
    memory = ""
    if cost.megabytes:
        memory = f"{cost.megabytes:.0f} MB"
    return [f"{cost.seconds:.2f} s", memory]


def print_row(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def call_then_answer(name, arguments):
    def reply(body):
        if results(body):
            return "Done."
        return [(name, arguments)]

    return Model(reply)


def small_jobs(table, options):
    """Those that `peers` times beside other hosts."""
    model = Model(add_then_answer)
    call = ["call", "s", "add", "a=2", "b=3"]
    ask = ["ask", "Add 2 and 3", "--yes"]
    kept = config("kept", {"s": stub() | {"keep_alive": 120}}, model)
    for program in table.programs:
        program.run([*kept, *call])  # starts the keeper, and warms the caches
    table.add("`call`, kept alive", [*kept, *call], "5")
    table.add("`ask` with one call, kept alive", [*kept, *ask], "sum is 5")
    for program in table.programs:
        program.run([*kept, "stop"])

    cold = config("cold", {"s": stub()}, model)
    table.add("`call`, cold", [*cold, *call], "5")
    table.add("`ask` with one call, cold", [*cold, *ask], "sum is 5")
    table.add("`--help`", [MCPHOST, "--help"], "Usage")
    tab = ["env", "_MCPHOST_COMPLETE=complete_bash", "COMP_WORDS=mcphost call s a", "COMP_CWORD=3", MCPHOST]
    table.add("Tab completion of a tool", tab, "add")
    everything = config("everything", {"s": {"command": options.everything}})
    table.add("`call`, cold, server-everything", [*everything, "call", "s", "get-sum", "a=2", "b=3"], "is 5")
    ten = config("ten", {f"s{n}": stub() for n in range(10)}, model)
    table.add("Launch to a prompt, 10 servers", ten, ">", run=Program.run_on_a_terminal)

    Path("questions.txt").write_text("Add 2 and 3\n" * 500)
    slow = config("slow", {"s": stub()}, Model(add_then_answer, pause=0.2))
    batch = [*slow, "batch", "questions.txt", "--jobs", "32", "--yes", "--overwrite", "-o", OUTPUT]
    table.add("`batch`, 500 rows, 32 jobs, a slow model", batch, once=True)


def servers(table, options):
    one = config("one", {"s": stub()}, call_then_answer("s__big", {"size": 50_000_000}))
    for program in table.programs:
        program.run([*one, "tools"])  # warms the caches
    twenty = config("twenty", {f"s{n}": stub(delay=1) for n in range(20)})
    table.add("`servers`, 20 that each sleep 1 s", [*twenty, "servers"])
    big = [*one, "call", "s", "big"]
    for size in (5, 50):
        table.add(f"`call`, {size} MB result", [*big, f"size={size * 10**6}"])
    for program in table.programs:
        program.run([*one, "call", "s", "pid", "--keep-alive", "60"])
    table.add("`call`, 50 MB result, kept alive", [*big, f"size={50 * 10**6}"])
    for program in table.programs:
        program.run([*one, "stop"])  # or the next job would find its server running
    table.add("`ask`, 50 MB result", [*one, "ask", "go", "--yes"], "Done.")

    fields = {f"field_{n}": {"type": "string", "description": "What goes here, in a sentence."} for n in range(5)}
    Path("tools.json").write_text(json.dumps([tool(f"verb{n % 50}_noun{n // 50}", fields) for n in range(2000)]))
    finder = call_then_answer("find_tools", {"query": "verb7 noun9"})
    many = config("many", {"s": stub(tools_file="tools.json")}, finder)
    table.add("`tools`, 2,000 tools", [*many, "tools"])
    table.add("`tools --search`, 2,000 tools", [*many, "tools", "--search", "verb7 noun9"], "verb7_noun9")
    table.add("`call`, 2,000 tools", [*many, "call", "s", "verb7_noun9"])
    table.add("`ask` with a tool search, 2,000 tools", [*many, "ask", "go"], "Done.")


def answers(table, options):
    paragraph = ["Some ", "**bold** ", "and ", "`code` ", *["word "] * 45, "end.\n\n"]
    for words in (5_000, 50_000):
        pieces = [delta(content=word) for word in paragraph * (words // 50)]
        model = Model(Events([*pieces, delta("stop", content="FIN")]))
        command = [*config("talk", {}, model), "ask", "go"]
        table.add(f"`ask`, {words:,}-word answer, to a pipe", command)
        table.add(f"`ask`, {words:,}-word answer, on a terminal", command, "FIN", run=Program.run_on_a_terminal)


def chat(table, options):
    command = config("long", {"s": stub()}, Model(add_then_answer_each_turn), context_window=1_000_000)
    Path("turns.txt").write_text("".join(f"question {n}\n" for n in range(options.turns)))
    typing_the_turns = ["sh", "-c", '"$@" < turns.txt', "sh", *command, "--yes"]
    table.add(f"`chat`, {options.turns:,} turns with a call each", typing_the_turns, once=True)
    for program in table.programs:
        with program.store() as db:
            (program.own_words[CHAT_ID],) = db.execute("SELECT id FROM conversations WHERE command = 'chat'").fetchone()
    table.add("`ask --resume` after those", [*command, "ask", "more", "--resume", CHAT_ID, "--yes"])
    table.add("`history show` of those", [MCPHOST, "history", "show", CHAT_ID])
    table.add("`history search`", [MCPHOST, "history", "search", f"question {options.turns - 1}"], CHAT_ID)


def add_then_answer_each_turn(body):
    return add_then_answer(body | {"messages": body["messages"][-1:]})


def fill_audit_log(program, rows):
    """An entry a second until now, laid out as that program's own calls would leave them."""
    insert = """
        WITH RECURSIVE numbers(n) AS (SELECT ? UNION ALL SELECT n + 1 FROM numbers LIMIT ?)
        INSERT INTO audit (time, command, server, tool, arguments, decision, rule, outcome, seconds)
        SELECT ? + n, 'ask', 's' || (n % 20), 'read', json_object('path', '/file/' || n), 'allowed', '--yes', 'ok', 0.01
        FROM numbers
    """
    start = time.time() - rows
    with program.store() as db:
        has_parts = db.execute("SELECT * FROM sqlite_master WHERE name = 'audit_parts'").fetchall()
    for first in range(0, rows, PART_ROWS):
        with program.store() as db, db:
            db.execute(insert, [first, PART_ROWS, start])
        if has_parts:
            with closing(Database(program.home / "mcphost.db", MIGRATIONS)) as database, database.transaction():
                AuditParts(database).close_open_part()


def audit(table, options):
    for program in table.programs:
        fill_audit_log(program, 10**6)
    table.add("`audit`, a million rows", [MCPHOST, "audit"])
    table.add("`audit --server --since`, a million rows", [MCPHOST, "audit", "--server", "none", "--since", "1d"])
    table.add("`audit --json`, all million", [MCPHOST, "audit", "--json"])
    table.add("`audit --prune`, the oldest 1%", [MCPHOST, "audit", "--prune", "990000s"], once=True)
    table.add("`audit --prune`, half of them", [MCPHOST, "audit", "--prune", "500000s"], once=True)


def batches(table, options):
    command = config("rows", {"s": stub()}, Model(add_then_answer))
    command += ["batch", "in.jsonl", "--jobs", "32", "--yes", "--overwrite", "-o", OUTPUT]
    call = {"server": "s", "tool": "add", "args": {"a": 2, "b": 3}}
    for kind, row in (("direct calls", call), ("questions with a call each", {"prompt": "Add 2 and 3"})):
        for rows in options.rows:
            Path("in.jsonl").write_text((json.dumps(row) + "\n") * rows)
            table.add(f"`batch`, {rows:,} {kind}", command, once=True)


def attachments(table, options):
    if len(table.programs) > 1:
        return  # 0.1.0 has none
    rows = options.rows[0]
    Path("pictures").mkdir()
    for number in range(rows):
        Path(f"pictures/{number}.png").write_bytes(b"\x89PNG\r\n\x1a\n" + os.urandom(100_000))
    Path("in.csv").write_text("name\n" + "".join(f"{number}\n" for number in range(rows)))
    command = [*config("pictures", {}, Model("A cat.")), "batch", "in.csv", "--template", "What is in {name}?"]
    command += ["--attach", "pictures/{name}.png", "--jobs", "32", "--overwrite", "-o", OUTPUT]
    table.add(f"`batch --dry-run`, {rows:,} rows with a 100 KB image each", [*command, "--dry-run"])
    table.add(f"`batch`, {rows:,} rows with a 100 KB image each", command, once=True)
    table.add(f"`join`, those {rows:,} rows as CSV", [MCPHOST, "join", OUTPUT, "-o", "all.csv", "--overwrite"])


def features(table, options):
    """What 0.1.0 lacks, on small and large inputs."""
    if len(table.programs) > 1:
        return
    plain = config("plain", {"s": stub()}, Model("Seen."), context_window=2_000_000, pdf=True)
    Path("plain.toml").write_text(Path("plain.toml").read_text() + '[profiles.p]\nservers = []\nsystem = "Be brief."\n')
    table.add("`ask` with a profile and no tools", [*plain, "ask", "go", "-p", "p"])
    Path("large.txt").write_text("A line of a long log, with a few words in it.\n" * 100_000)
    Path("large.png").write_bytes(b"\x89PNG\r\n\x1a\n" + os.urandom(19 * 10**6))
    table.add("`ask --attach`, 5 MB of text", [*plain, "ask", "go", "-p", "p", "-a", "large.txt"])
    table.add("`ask --attach`, a 19 MB image", [*plain, "ask", "go", "-p", "p", "-a", "large.png"])
    table.add("`call --file`, 5 MB", [*plain, "call", "s", "write", "--file", "content=large.txt"])

    call = 'call("s:add", {"a": 1, "b": 2})'
    one_call = f"await {call}"
    scripts = {
        "one call": one_call,
        "a 50 MB result": 'len((await call("s:big", {"size": 50000000}))["text"])',
        "`gather` over 10,000 calls": f"import asyncio\nawait asyncio.gather(*[{call} for _ in range(10000)])\n0",
    }
    for number, (title, code) in enumerate(scripts.items()):
        command = config(f"script{number}", {"s": stub()}, call_then_answer("run_script", {"code": code}))
        table.add(f"`ask`, a script with {title}", [*command, "ask", "go", "--yes"], "Done.")
    Path("scripts.txt").write_text("go\n" * 500)
    command = [*config("scripts", {"s": stub()}, call_then_answer("run_script", {"code": one_call})), "batch"]
    table.add("`batch`, 500 rows with a script each", [*command, "scripts.txt", "-j", "32", "--yes"], once=True)
    confined = config("confined", {"s": stub() | {"sandbox": True}})
    table.add("`call` in a sandbox", [*confined, "call", "s", "add", "a=1", "b=2"])


PARTS = {part.__name__: part for part in (small_jobs, servers, answers, chat, audit, batches, attachments, features)}


def installed(command):
    path = shutil.which(command)
    if path is None:
        raise argparse.ArgumentTypeError(f"{command} is not a program that can be run")
    return os.path.abspath(path)


def read_options():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.sizes")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="run only these parts")
    parser.add_argument("--beside", type=installed, metavar="COMMAND", help="time another mcphost too, in turns")
    parser.add_argument("--runs", type=int, default=1, help="take the median of this many runs of each short job")
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000], help="the sizes of the batches")
    parser.add_argument("--turns", type=int, default=1000, help="the length of the chat")
    return parser.parse_args()


def main():
    options = read_options()
    if "small_jobs" in options.only:  # it may be installed now, which needs the user's own environment
        options.everything = str(tools.node_bin(22) / "mcp-server-everything")
    with enter_scratch_home():
        programs = [Program(MCPHOST, "ours")]
        if options.beside:
            programs.append(Program(options.beside, "other"))
        table = Table(programs, options.runs)
        for name in options.only:
            PARTS[name](table, options)


if __name__ == "__main__":
    main()
