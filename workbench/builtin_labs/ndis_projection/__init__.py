"""The lab `ndis-projection`."""
