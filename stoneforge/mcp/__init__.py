"""The MCP adapter. Its tools come from the operation table, and none can approve, trust or land."""
