"""The forms of a display: the ways to arrange the data panel and the replications in one figure."""

from ppc_widgets.plots.marks import Plot

# The label of each form, by the name that `form=` accepts.
FORMS = frozendict(
    lineup="Lineup",
    panel="One panel, enlarged",
    beside="Beside one replication",
    overlay="Over replicated lines",
    bands="Over bands",
    difference="Difference",
)
BLIND_FORMS = ("lineup", "panel")  # do not identify the data
CURVE_FORMS = ("overlay", "bands", "difference")  # require `Plot.curve`


def get_supported_forms(plot: Plot) -> tuple[str, ...]:
    """Return the names of the forms in which `plot` can be drawn."""
    return tuple(form for form in FORMS if plot.curve is not None or form not in CURVE_FORMS)
