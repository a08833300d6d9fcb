"""What `gentools assign` writes: handouts, a rubric, and files for other grading systems."""
