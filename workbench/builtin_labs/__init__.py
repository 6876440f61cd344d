"""The labs that ship with the workbench, a folder each. They have the shape of a plug-in."""
