"""What the worker counts, and the snapshot in which other threads read it."""
