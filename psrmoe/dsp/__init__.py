"""Array functions on windows of vibration. The last axis is time."""
