"""From distances to incidents: evidence, stuck and missing features, opening and closing."""
