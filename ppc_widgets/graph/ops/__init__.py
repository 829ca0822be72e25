"""The operations of which expressions are made."""
