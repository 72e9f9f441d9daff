"""JSON lines, in and out."""

import json


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)
