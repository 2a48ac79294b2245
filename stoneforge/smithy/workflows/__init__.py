"""Workflows at run time. A step runs only in the clone that started it, once trusted."""
