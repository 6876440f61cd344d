"""Checks that `make lint` runs on the source."""
