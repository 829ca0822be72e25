"""Graph diagrams as inline SVG that inherits the text color of the page."""
