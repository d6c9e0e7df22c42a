"""Storing each partition's state together with its position, and reading it back."""
