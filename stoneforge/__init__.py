"""Stoneforge runs a team of coding agents on a repository.

This file imports nothing, so that a short command loads only what it uses.
"""
