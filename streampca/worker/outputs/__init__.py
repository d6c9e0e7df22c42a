"""What the worker writes to its topics."""
