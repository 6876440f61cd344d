"""The lab `training-account`."""
