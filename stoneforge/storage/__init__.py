"""The journal, its cache, the sync files, locks, git and watching.

The journal is the truth. Everything else here can be deleted and made again from it, and nothing
here knows about configuration or agents.
"""
