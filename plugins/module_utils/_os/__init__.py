"""Runs on the nodes, and so keeps to Python 3.6, which RHEL 8 has."""
