"""What `gentools grade` writes: marks, feedback pages, the by-hand sheet and a gradebook."""
