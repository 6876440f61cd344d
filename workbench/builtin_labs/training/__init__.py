"""The lab `training`."""
