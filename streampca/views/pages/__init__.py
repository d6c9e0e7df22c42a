"""The overview, an incident's page and a key's page, built alike for a worker and for a file."""
