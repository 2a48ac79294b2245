"""The workspace as Markdown files that any editor can open. Nothing here knows LSP.

Saving a file applies what differs from the text it began as, so other people's changes stay.
"""
