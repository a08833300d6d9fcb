"""Everything that happens before the first step of a run. `starting.py` calls the rest."""
