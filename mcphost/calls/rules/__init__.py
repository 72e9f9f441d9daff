"""Whether a rule covers a call."""
