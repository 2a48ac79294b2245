"""The standard LSP methods, one file for each feature."""
