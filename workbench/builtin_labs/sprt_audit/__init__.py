"""The lab `sprt-audit`."""
