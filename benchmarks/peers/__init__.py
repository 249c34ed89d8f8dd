"""What one would use in place of psrmoe: the same maps and networks, in NumPy and PyTorch."""
