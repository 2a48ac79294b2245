"""Coding agents behind one event model.

A provider knows nothing of tasks, the store or operations: it is given a `SessionSpec` and a
`Host`, and only serialisable values pass between them. Callers import `session` alone.
"""
