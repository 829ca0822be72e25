"""The widget of a network of models: its diagram, ranking and tests, and the details of one model or edge."""

from dataclasses import replace
from typing import NamedTuple, override

from ppc_widgets.api.network import Network
from ppc_widgets.errors import ModelError
from ppc_widgets.plots.svg.model_network import render_network_svg
from ppc_widgets.reporting.html import Html, render_html
from ppc_widgets.widgets.base import RequestWidget
from ppc_widgets.widgets.messages import HostRequest, Neighbor, NetworkState, ReplyPayload, StaticOutput
from ppc_widgets.widgets.presenter import LineupPresenter
from ppc_widgets.widgets.static_output import wrap_static_html

_LINEUP_REPLICATIONS = 9


class _Overview(NamedTuple):
    """The markup that the widget shows whatever is selected."""

    graph: Html
    ranking: Html
    tests: Html


class _Traversal(NamedTuple):
    """The edit `label`, followed from the model `origin` to the model `target`."""

    origin: str
    label: str
    target: str


class NetworkWidget(RequestWidget):
    """Shows `network`, and adds the neighbors that the user follows to it.

    Attributes
    ----------
    network : Network
    selection : str, int or None
        The name of the selected model, or the index of the selected edge.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self.selection: str | int | None = None
        # The model whose neighbors were listed last. A queued "follow" may arrive after the selection became an edge.
        self._listed_model = ""
        # The last "follow", if its target was already in the network. The stored edge may have the other direction.
        self._revisit: _Traversal | None = None
        self._presenters: dict[str, LineupPresenter] = {}
        # The models are fitted now, while the cell runs, so that they have a progress bar and can be interrupted.
        self._render_overview()
        super().__init__("network")

    @override
    def handle_request(self, request: HostRequest) -> ReplyPayload:
        if "model" in request:
            return self._get_presenter(request["model"]).handle_request(request)
        if request["action"] == "select":
            self._select_item(request["value"])
        elif request["action"] == "follow":
            self._follow_edit(self._listed_model, str(request["value"]))
        return ReplyPayload({"network": self._build_state()})

    @override
    def render_static_output(self) -> StaticOutput:
        html = wrap_static_html(self._render_overview(), self.static_class, self.kind)
        return {"data": {"text/html": html, "text/plain": repr(self.network)}, "metadata": {}}

    @override
    def release_resources(self) -> None:
        del self.network, self._presenters

    def _get_presenter(self, name: str) -> LineupPresenter:
        """Return the presenter of the lineup of the model `name`, creating it on first use."""
        if name not in self._presenters:
            # The lineup is open, since the table of tests has already described the data.
            lineup = self.network.fit(name).lineup(replications=_LINEUP_REPLICATIONS, open=True)
            self._presenters[name] = LineupPresenter(lineup)
        return self._presenters[name]

    def _select_item(self, selection: str | int) -> None:
        self.selection = selection
        self._revisit = None
        if isinstance(selection, str):
            self._listed_model = selection

    def _follow_edit(self, origin: str, label: str) -> None:
        """Add and fit the neighbor `label` of the model `origin`, and select the edge to it."""
        previous_names = set(self.network.models)
        target = self.network.follow(origin, label)
        is_new_model = target not in previous_names
        try:
            self._render_overview()
        except BaseException:
            # If a model whose fit failed or was interrupted stayed, every later request would fit it again.
            if is_new_model:
                self.network.remove(target)
            raise
        self._revisit = None if is_new_model else _Traversal(origin, label, target)
        edge_endpoints = [{edge.first, edge.second} for edge in self.network.edges]
        self.selection = edge_endpoints.index({origin, target})

    def _render_overview(self) -> _Overview:
        """Fit, compare and test the models. If they cannot be compared, the reason replaces the ranking."""
        network = self.network
        try:
            comparison = network.compare()
        except ModelError as error:
            ranking = render_html(t'<div class="ppc-warning">{error}</div>')
            subtitles = dict.fromkeys(network.models, "not ranked")
        else:
            ranking = comparison.build_content().render_html()
            subtitles = {
                name: f"elpd {comparison[name].difference:z,.1f} ± {comparison[name].difference_se:,.1f}"
                for name in network.models
            }
            subtitles[comparison.best] = "best"
        edges = [(edge.first, edge.second, edge.label) for edge in network.edges]
        graph = Html(render_network_svg(subtitles, edges, self.selection))
        return _Overview(graph, ranking, network.tests().build_content().render_html())

    def _build_state(self) -> NetworkState:
        overview = self._render_overview()
        state: NetworkState = {
            "graph": overview.graph,
            "ranking": overview.ranking,
            "tests": overview.tests,
            "edgeComparison": "",
            "model": None,
            "statements": "",
            "cell": "",
            "neighbors": [],
        }
        if isinstance(self.selection, int):
            state["edgeComparison"], state["cell"] = self._describe_edge(self.selection)
        elif isinstance(self.selection, str):
            state["model"] = self.selection
            state["statements"] = self.network.models[self.selection].source
            state["cell"] = self._format_cell(self.selection)
            state["neighbors"] = self._list_neighbors(self.selection)
        return state

    def _describe_edge(self, index: int) -> tuple[str, str]:
        """Return the HTML comparison along the edge `index` in the direction followed, and the cell of its target."""
        if self._revisit is not None:
            origin, label, target = self._revisit
            comparison = replace(self.network.edge(origin, target), label=label)
            return comparison._repr_html_(), self.network.cell(origin, label)
        edge = self.network.edges[index]
        return self.network.edge(edge.first, edge.second)._repr_html_(), self._format_cell(edge.second)

    def _format_cell(self, name: str) -> str:
        """Return the cell that defines the model `name`, or "" if the user defined it."""
        return self.network.cell(name) if self.network.is_derived(name) else ""

    def _list_neighbors(self, name: str) -> list[Neighbor]:
        """Return the neighbors of the model `name`, with those that repair a failed test first."""
        verdicts = self.network.compute_verdicts(name)[name]
        neighbors: list[Neighbor] = [
            {
                "label": label,
                "statements": proposal.statements,
                "repairedTests": [
                    test for test, verdict in verdicts.items() if verdict.repair_label == label
                ],
            }
            for label, proposal in self.network.neighbours(name).proposals.items()
        ]
        return sorted(neighbors, key=lambda neighbor: not neighbor["repairedTests"])
