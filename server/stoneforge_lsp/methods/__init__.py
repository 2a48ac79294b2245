"""The `stoneforge/` requests: operations, and what the server adds to them."""
