"""Tool names, and search over tools."""
