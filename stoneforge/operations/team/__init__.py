"""Verbs over the orchestrator. They reach it through `Context.smithy`."""
