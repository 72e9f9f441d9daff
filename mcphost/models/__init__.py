"""Providers, and the two wire APIs through which their models are reached."""
