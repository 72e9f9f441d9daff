"""Confining a stdio server."""
