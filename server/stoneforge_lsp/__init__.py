"""The language server: the only code that knows LSP.

It attaches to every file, so it says nothing unless it has something to say, and creates nothing
until it is asked. `routes` is the table of what it answers; `connection` sends every reply.
"""
