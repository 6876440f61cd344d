"""Charts, the dashboard, notebook widgets and exports, all generated from the labs."""
