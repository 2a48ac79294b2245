"""Interactive and long-running commands, one `command` to a module, named as it is typed."""
