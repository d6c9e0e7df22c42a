"""The figures of the page and the reports, as plain dicts in plotly's schema.

Dicts are built far faster than `plotly.graph_objects`, and the tests hold them to that schema.
Fonts and grid colours follow the reader's theme, so the page adds them.
"""
