"""Times mcphost beside its peers: python -m tests.benchmarks.peers

Needs Linux, Node 22, `unshare`, `ip` and a `python3.12` on PATH for fast-agent. The peers are installed under .tools/,
and then run in a network namespace that has only loopback, since some of them look for updates.
"""

import json
import os
import shlex
import sys
from pathlib import Path

from tests.benchmarks.bench import (
    MCPHOST,
    Model,
    add_then_answer,
    config,
    enter_scratch_home,
    measure,
    medians,
    run_offline,
    stub,
    timed,
    to_prompt,
)
from tests.support import tools


def install():
    return {
        "everything": tools.node_bin(22) / "mcp-server-everything",
        "mcporter": tools.install_npm("mcporter", "mcporter@0.12.3") / "mcporter",
        "mcp2cli": tools.install_python("mcp2cli", "mcp2cli==3.8.0") / "mcp2cli",
        "llm": tools.install_python("llm", "llm==0.36", "llm-tools-mcp==0.4", "mcp<2") / "llm",
        "fast-agent": tools.install_python("fast-agent", "fast-agent-mcp==0.10.48", python="python3.12") / "fast-agent",
    }


def compare(programs):
    quick, slow = Model(add_then_answer), Model(add_then_answer, pause=0.2)
    instant, everything = stub(), {"command": programs["everything"]}

    def write(name, value):
        Path(name).write_text(json.dumps(value))  # JSON is YAML too
        return name

    def mcporter(name, server):
        return [programs["mcporter"], "--config", write(f"{name}.json", {"mcpServers": {"s": server}, "imports": []})]

    def row(job, peer, ours, theirs, runs=5):
        mine, other = medians(ours, theirs, runs=runs)
        print(f"| {job} | {mine:.2f} s | {peer} {other:.2f} s | {mine / other:.2f} |", flush=True)

    os.environ["LLM_USER_PATH"] = os.getcwd()
    model = {"model_id": "mock", "model_name": "m", "api_base": f"{quick.url}/v1", "supports_tools": True}
    write("extra-openai-models.yaml", [model])
    llm_options = ["-m", "mock", "-T", f'MCP("{write("llm.json", {"mcpServers": {"s": instant}})}")']
    llm = timed([programs["llm"], *llm_options, "Add 2 and 3"], "sum is 5")
    cold, kept = config("cold", {"s": instant}, quick), config("kept", {"s": instant | {"keep_alive": 120}}, quick)
    call, ask, numbers = ["call", "s", "add", "a=2", "b=3"], ["ask", "Add 2 and 3", "--yes"], ["a=2", "b=3"]

    print("| Job | mcphost | Peer | Ratio |\n|---|---|---|---|")
    daemon = mcporter("daemon", instant | {"lifecycle": "keep-alive"})
    try:
        row(
            "`call`, server kept alive",
            "mcporter",
            timed(kept + call, "5"),
            timed([*daemon, "call", "s.add", *numbers], "5"),
        )
        row("`ask` with one call, server kept alive", "llm", timed(kept + ask, "sum is 5"), llm)
    finally:
        measure([*daemon, "daemon", "stop"])
        measure([MCPHOST, "stop"])
    ten = config("ten", {f"s{n}": instant for n in range(10)}, quick)
    row(
        "Launch to prompt, 10 servers (llm: 1)",
        "llm",
        to_prompt(ten),
        to_prompt([programs["llm"], "chat", *llm_options]),
    )
    row(
        "`call`, cold, server-everything",
        "mcporter",
        timed([*config("everything", {"s": everything}), "call", "s", "get-sum", *numbers], "is 5"),
        timed([*mcporter("everything", everything), "call", "s.get-sum", *numbers], "is 5"),
    )
    line = shlex.join([instant["command"], *instant["args"]])
    mcp2cli = timed([programs["mcp2cli"], "--mcp-stdio", line, "add", "--a", "2", "--b", "3"], "5")
    row("`call`, cold, instant server", "mcp2cli", timed(cold + call, "5"), mcp2cli)
    row(
        "`call`, cold, instant server",
        "mcporter",
        timed(cold + call, "5"),
        timed([*mcporter("cold", instant), "call", "s.add", *numbers], "5"),
    )
    row("`ask` with one call, cold", "llm", timed(cold + ask, "sum is 5"), llm)
    typer = timed([sys.executable, "-c", "import typer"])
    row("`--help`", "`import typer`", timed([MCPHOST, "--help"], "Usage"), typer)
    tab = {"_MCPHOST_COMPLETE": "complete_bash", "COMP_WORDS": "mcphost call s a", "COMP_CWORD": "3"}
    row("Tab completion of a tool", "`import typer`", timed([MCPHOST], "add", **tab), typer)

    Path("rows.jsonl").write_text("".join(json.dumps({"q": f"Add 2 and 3 ({n})"}) + "\n" for n in range(500)))
    write("fast-agent.yaml", {"mcp": {"servers": {"s": instant}}})
    Path("worker.md").write_text("---\nname: worker\nservers: [s]\n---\nUse the tools.\n")
    ours = [*config("slow", {"s": instant}, slow), "batch", "rows.jsonl", "--template", "{q}", "-o", "ours.jsonl"]
    theirs = [programs["fast-agent"], "--no-update-check", "batch", "run", "-i", "rows.jsonl", "-p", "{{q}}"]
    theirs += ["-o", "theirs.jsonl", "--agent-card", "worker.md", "-m", "generic.mock", "--parallel", "32"]
    endpoint = {"GENERIC_BASE_URL": f"{slow.url}/v1", "GENERIC_API_KEY": "none"}
    row(
        "`batch`, 500 rows, 32 jobs",
        "fast-agent",
        timed([*ours, "--jobs", "32", "--yes"]),
        timed(theirs, **endpoint),
        runs=1,
    )
    assert [Path(f"{who}.jsonl").read_text().count("sum is 5") >= 500 for who in ("ours", "theirs")] == [True, True]


if __name__ == "__main__":
    if len(sys.argv) == 1:
        run_offline(__spec__.name, install())
    with enter_scratch_home():
        compare(json.loads(sys.argv[1]))
