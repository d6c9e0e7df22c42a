"""The state of many monitors, held as arrays with a leading key axis."""
