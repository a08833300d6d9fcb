"""What is made from the stored notebooks: the website, the slides, small figures and diffs."""
