"""Types of the JSON messages between a widget and its view. js/protocol.js documents every field.

A view sends a `HostRequest`. The widget sends an `Acknowledgment` and then one `Reply`, whose images travel as binary
buffers. Field names are in camel case, since JavaScript reads them.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypedDict

from ppc_widgets.teaching.sheet import Sheet, Solution

type Action = Literal[
    "replications",
    "test_replications",
    "view",
    "form",
    "draw_each",
    "pick",
    "reveal",
    "deal",
    "show",
    "switch",
    "select",
    "follow",
    "get_state",
    "get_tests",
    "prefetch",
    "update_static_output",
]


class HostRequest(TypedDict):
    """A view's request."""

    id: str
    action: Action
    value: NotRequired[Any]  # a string, a number or a bool, according to the action
    cachedImageNames: NotRequired[list[str]]
    model: NotRequired[str]


class LayerNames(TypedDict):
    """The image names of a figure's axes and of its marks."""

    frame: str
    marks: str


class FormOption(TypedDict):
    """An entry of the menu of forms."""

    name: str
    label: str
    isAvailable: bool


class ExplorerState(TypedDict):
    """The content of a lineup's Explore section."""

    suggestions: list[str]
    forms: list[FormOption]
    form: str
    figure: LayerNames | None
    graph: str
    statements: list[str]


class LineupViewState(TypedDict):
    """Everything that a lineup displays, except the test results."""

    renderId: str
    frame: str
    panels: list[str]
    columnCount: int
    heading: str
    lead: str
    caption: list[str]
    notes: list[str]
    warnings: list[str]
    hasData: bool
    pickedPosition: int | None
    dataPosition: int | None
    replications: int
    maxReplications: int
    views: list[str]
    view: int
    drawEach: bool | None
    testNames: list[str]
    testsVisible: bool
    testReplications: int
    testReplicationStops: list[int]
    designVersion: int
    explorer: ExplorerState


class TestSummary(TypedDict):
    """The text and the figure of one test result."""

    name: str
    expression: str
    headline: str
    details: list[str]
    figure: LayerNames


class TestsState(TypedDict):
    """A lineup's test results, with the settings for which they were computed."""

    replications: int
    designVersion: int
    results: list[TestSummary]
    error: str | None


class Neighbor(TypedDict):
    """A model that is one edit from the selected model of a network."""

    label: str
    statements: str
    repairedTests: list[str]


class NetworkState(TypedDict):
    """Everything that a network displays, except the selected model's lineup."""

    graph: str
    ranking: str
    tests: str
    edgeComparison: str
    model: str | None
    statements: str
    cell: str
    neighbors: list[Neighbor]


class RevealedRound(TypedDict):
    """The solution of one round of an exercise."""

    roundIndex: int
    solution: Solution


class StaticOutput(TypedDict):
    """The MIME bundle that a saved notebook shows in place of a widget."""

    data: dict[str, str]
    metadata: dict[str, dict[str, int]]


class ReplyContent(TypedDict, total=False):
    """The fields of a `Reply` that depend on the action."""

    revision: int
    state: LineupViewState
    tests: TestsState
    hasMore: bool
    network: NetworkState
    sheet: Sheet
    revealedRound: RevealedRound
    staticOutput: StaticOutput
    error: str


class Reply(ReplyContent):
    """The reply to the request `id`."""

    kind: Literal["reply"]
    id: str
    imageNames: list[str]


class Acknowledgment(TypedDict):
    """The request `id` was received."""

    kind: Literal["acknowledgment"]
    id: str


class ChangeNotification(TypedDict):
    """Python code or another view changed the lineup."""

    kind: Literal["changed"]
    revision: int


@dataclass(frozen=True)
class ReplyPayload:
    """What a request handler returns: the `content` of the reply, and its PNG `images` by name."""

    content: ReplyContent
    images: dict[str, bytes] = field(default_factory=dict)
