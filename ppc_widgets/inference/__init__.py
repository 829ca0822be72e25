"""From a graph to posterior draws and their diagnostics. The entry point is `fitting.fit_graph`.

`posterior` turns the graph into a log density over unconstrained vectors, `initialization` finds its modes,
`kernels` tunes the MCMC moves, and `sampler` runs them until `diagnostics` are met.
"""
