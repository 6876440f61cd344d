"""An example of a lab that plugs into the DP Workbench."""
