"""Gives a mark to every answer of every student.

Marking never runs a whole notebook. It runs each answer, with the code that the answer needs, in
a separate process that has limits on time and memory.
"""
