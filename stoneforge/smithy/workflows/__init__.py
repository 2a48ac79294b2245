"""Workflows at run time. A step runs only if this clone started the workflow and trusts the code."""
