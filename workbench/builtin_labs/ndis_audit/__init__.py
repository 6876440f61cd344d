"""The lab `ndis-audit`."""
