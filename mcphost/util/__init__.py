"""Small helpers that every part may use. None of them imports an SDK."""
