"""`Headers`, at the place from which `init` imports it."""

from streampca_connectors.formats.wires.framing import Headers as Headers
