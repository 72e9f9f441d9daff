"""What a batch would ask, and what that would cost."""

from mcphost.api.batch import Estimate, Row
from mcphost.data import dumps
from mcphost.terminal.plain import note, out
from mcphost.text import count, dollars


def show_rows(rows: list[Row]) -> None:
    for row in rows:
        out(f"--- row {dumps(row.id)}")
        if row.prompt is None:
            out(f"[calls {row.server}:{row.tool} with {dumps(row.args)}]")
        else:
            out(row.prompt)
        for source in row.attachments:
            out(f"[with {source.name}]")


def show_estimate(estimate: Estimate, model: str | None) -> None:
    if estimate.questions:
        cost = f"No price is known for {model}"
        if estimate.cost is not None:
            cost = f"That costs about {dollars(estimate.cost)} with {model}"
        note(f"{count(estimate.questions, 'question')}: about {estimate.input_tokens:,} input tokens. {cost}.")
        note(f"Each question repeats {estimate.shared_tokens:,} of those, for the system prompt and the tools.")
        note("The estimate leaves out the answers, the requests after a tool call, and attached resources.")
    note("Nothing was run or written.")
