"""Reads a folder or an archive of submissions, and groups its files by student."""
