"""Model declarations, the compiled kernel, and simulation."""
