"""Reading the input topics."""
