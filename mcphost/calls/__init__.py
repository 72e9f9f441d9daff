"""Every tool call's one way: check it, pass the gate, record it, send it."""
