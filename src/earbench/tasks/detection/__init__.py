"""Detection: a tool returns events."""
