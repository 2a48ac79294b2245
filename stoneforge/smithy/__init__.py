"""Smithy, the orchestrator: it starts agents on accepted tasks, then tests and lands their work.

All that it knows is stored, so any process can take over. It knows nothing of its callers.
"""
