"""The `replicate` command: published results, recomputed from the authors' data."""
