"""The panels of a lineup, the viewer's pick and its score."""
