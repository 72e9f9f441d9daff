"""The one door. The commands and the chat use only this, so whatever they can do, a Python program can.

Nothing is imported here, because each command loads only the parts that it needs.
"""
