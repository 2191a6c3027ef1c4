"""Settings, resumable steps and workers, and one module per command."""
