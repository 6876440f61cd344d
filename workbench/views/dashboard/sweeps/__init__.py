"""The page on which a visitor builds a grid, runs it and explores its rows."""
