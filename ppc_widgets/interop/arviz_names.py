"""The names of variables, groups and attributes in an exported ArviZ container. They are a stored format."""

from ppc_widgets.graph.dag import Graph

SAMPLE_DIMS = ("chain", "draw")
PROBLEMS_ATTRIBUTE = "ppc_widgets_problems"  # of the posterior group: the diagnostic problems, as JSON
WALKERS_ATTRIBUTE = "ppc_widgets_walkers"  # of the posterior group: 1 if its chains interact
ALL_ROWS_SUFFIX = "_all_rows"  # of the groups that also hold the rows without a log-likelihood


def escape_name(name: str) -> str:
    """Return a variant of `name` that is not a sample dimension, and has no slash, which separates groups."""
    return f"{name}_" if name in SAMPLE_DIMS else name.replace("/", "_")


def get_posterior_name(graph: Graph, name: str) -> str:
    """Return the variable of the posterior group for the node `name`. An observed node has imputed values there."""
    return f"{name}_completed" if name in graph.observed else escape_name(name)
