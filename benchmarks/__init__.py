"""psrmoe side by side with NumPy and PyTorch. `run.py` is the entry point."""
