"""A run on disk: its folder, checkpoints, history and lock. `docs/runs.md` describes each file."""
