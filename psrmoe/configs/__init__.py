"""The shipped configs. Each module's `get_config(variant)` takes the words after the colon."""
