"""Draw the marks of a `Plot` with matplotlib, as figures or PNG images."""
