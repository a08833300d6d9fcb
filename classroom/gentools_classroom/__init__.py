"""For instructors: handouts, marking, gradebooks, the website and the slides."""
