"""The lab `sprt`."""
