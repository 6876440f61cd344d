"""The lab `ndis`."""
