"""File readers, data sets, and the split of recordings into windows."""
