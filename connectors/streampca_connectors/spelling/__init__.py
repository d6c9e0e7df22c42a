"""Numbers, units and dates as people and tools write them, one cell at a time."""
