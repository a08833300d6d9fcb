"""What lies behind `gentools assign` and `gentools grade`, which are its only public doors.

Marking never runs a notebook. It reads one, picks out each answer with what that needs, and
runs only that, in a process of its own.
"""
