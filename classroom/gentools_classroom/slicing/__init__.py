"""Cuts one answer out of a notebook, together with the statements that it depends on.

Such a part of a program is called a slice. Marking runs only slices, so a training loop or an
error elsewhere in the notebook costs neither time nor marks. This package reads code and never
runs it.
"""
