"""The lab `spr`."""
