"""Turn plain arrays into images. This is the only package that draws with matplotlib.

A lineup panel passes through three stages:

1. A `spec.PlotSpec` holds the values of one `show` statement in every panel.
2. `registry.build_plot` calls a builder in `kinds/`. The resulting `marks.Plot` has axis scales that all panels
   share, and lists the geometric marks of any panel.
3. `render/` draws the marks as matplotlib figures or PNG images.

Stages 1 and 2 do not import matplotlib. `figures/` holds the figures of other results, and `svg/` the graph diagrams.
"""
