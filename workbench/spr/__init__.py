"""Optimal local-DP tests."""
