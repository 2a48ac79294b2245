"""The data API: tasks, edges, documents, messages, search, sync and configuration.

Every change is one atomic write to the journal. It knows nothing of agents at work.
"""
