"""One training loop for every model: stages of pmapped steps, checkpoints, and testing."""
