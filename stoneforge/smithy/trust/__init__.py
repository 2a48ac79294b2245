"""Consent to run programs. It is kept outside the repository, so no checkout can forge it."""
