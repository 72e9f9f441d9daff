"""Providers, and the APIs through which their models are reached.

A new provider is a row in `providers`. A new API is a folder like `completions`, and a row in `apis`.
Retries and pacing (`model`) and the meaning of errors (`faults`) are written once, for all of them.
"""
