"""Bounding what piles up on disk. Work that has not landed is never removed."""
