"""Every verb, declared once. Commands, LSP requests and agents' tools are derived from the table.

An operation knows its caller's role, and never the interface through which the call came.
"""
