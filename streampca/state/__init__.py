"""The stored format: flat, named structs in a versioned envelope. It holds no code.

Nothing here knows the live classes, which convert themselves to and from these structs. So a
change to the engine cannot change the format by accident.
"""

from streampca.state.envelope import State, pack, reading, unpack
from streampca.state.files import write_atomically

__all__ = ["State", "pack", "reading", "unpack", "write_atomically"]
