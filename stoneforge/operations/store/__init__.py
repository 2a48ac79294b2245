"""Verbs over the store. None of them imports git or the orchestrator."""
