"""What is made from the notebooks: stored figures, diffs, the website and the slides."""
