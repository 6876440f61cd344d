"""HTML and charts that the dashboard, notebooks and exports share."""
