"""Source text to statements, and operations on statements that need no data."""
