"""The `sf` command: an adapter over the operations, and the commands that run in the foreground.

It holds no rule of its own, and knows nothing of LSP.
"""
