"""The lab `ndis-lifting`."""
