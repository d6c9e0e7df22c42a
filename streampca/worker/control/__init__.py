"""Commands that people give to running workers."""
