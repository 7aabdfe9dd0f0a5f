"""Tasks: what a tool returns, and how that is judged."""
