"""The lab `pufferfish`."""
