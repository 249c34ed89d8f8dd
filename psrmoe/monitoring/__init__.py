"""Watch machines for changes from their healthy recordings. It imports no JAX."""
