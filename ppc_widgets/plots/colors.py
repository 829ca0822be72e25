"""The color palette of all figures, diagrams and generated HTML."""

# Blue and vermilion stay distinct in each kind of color blindness, and both contrast with white and black.
REPLICATED_COLOR = "#4589c6"
OBSERVED_COLOR = "#dd6413"
TEXT_COLOR = "#30363d"
MUTED_COLOR = "#626b75"
BACKGROUND_COLOR = "#ffffff"
