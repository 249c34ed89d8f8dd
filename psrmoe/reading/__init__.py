"""From a file to a `Recording`, with one module a format."""

from psrmoe.reading.recording import Recording, read_recording

__all__ = ["Recording", "read_recording"]
