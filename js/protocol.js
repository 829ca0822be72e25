// Types of the messages between a view and its host. This file has no runtime code.
//
// A view sends a HostRequest. The host acknowledges it, and then sends one Reply. Images travel as binary buffers and
// are referred to by name; no name identifies the data's panel before the reveal.
//
// ppc_widgets/widgets/messages.py and ppc_widgets/teaching/sheet.py declare the same types for Python.

/**
 * @typedef {object} LineupViewState Everything that a lineup displays, except the test results.
 * @property {string} renderId Changes with each deal and each display. It is the prefix of their image names.
 * @property {string} frame The name of the axes image, which all panels share.
 * @property {string[]} panels The names of the panel images, in screen order.
 * @property {number} columnCount
 * @property {string} heading
 * @property {string} lead The paragraph under the heading.
 * @property {string[]} caption
 * @property {string[]} notes
 * @property {string[]} warnings
 * @property {boolean} hasData
 * @property {number | null} pickedPosition One-based.
 * @property {number | null} dataPosition One-based; null until the reveal.
 * @property {number} replications
 * @property {number} maxReplications
 * @property {string[]} views The titles of the displays.
 * @property {number} view An index into `views`.
 * @property {boolean | null} drawEach Null if the setting cannot be changed.
 * @property {string[]} testNames
 * @property {boolean} testsVisible
 * @property {number} testReplications
 * @property {number[]} testReplicationStops The values of the tests' slider.
 * @property {number} designVersion Changes with the replication design, which invalidates the test results.
 * @property {ExplorerState} explorer
 */

/**
 * @typedef {object} ExplorerState The content of the Explore section.
 * @property {string[]} suggestions Expressions of other displays.
 * @property {FormOption[]} forms
 * @property {string} form The name of the selected form.
 * @property {LayerNames | null} figure The selected form's images; null if the form is "lineup".
 * @property {string} graph SVG; empty for a fit without a model.
 * @property {string[]} statements The statements that reproduce this state.
 */

/**
 * @typedef {object} FormOption
 * @property {string} name
 * @property {string} label
 * @property {boolean} isAvailable
 */

/**
 * @typedef {object} LayerNames The image names of a figure's two layers.
 * @property {string} frame The axes, used as a mask so that they take the theme's color.
 * @property {string} marks
 */

/**
 * @typedef {object} TestsState
 * @property {number} replications
 * @property {number} designVersion
 * @property {TestSummary[]} results
 * @property {string | null} error
 */

/**
 * @typedef {object} TestSummary
 * @property {string} name
 * @property {string} expression
 * @property {string} headline
 * @property {string[]} details
 * @property {LayerNames} figure
 */

/**
 * @typedef {object} NetworkState
 * @property {string} graph SVG.
 * @property {string} ranking HTML.
 * @property {string} tests HTML.
 * @property {string} edgeComparison HTML for the selected edge; empty if no edge is selected.
 * @property {string | null} model The name of the selected model.
 * @property {string} statements The source of the selected model.
 * @property {string} cell A notebook cell that defines the selected model; may be empty.
 * @property {Neighbor[]} neighbors
 */

/**
 * @typedef {object} Neighbor A model that is one edit from the selected model.
 * @property {string} label
 * @property {string} statements
 * @property {string[]} repairedTests The failed tests for which this edit is the suggested repair.
 */

/**
 * @typedef {object} Sheet One student's copy of an exercise. Only a slider's entries identify the data's panel.
 * @property {string} id A hash of the other fields, including their names. Stored progress is keyed by it.
 * @property {string} title
 * @property {string} lead The introduction, shown in the first round.
 * @property {boolean} graded
 * @property {string} student Empty unless the sheet was saved for a named student.
 * @property {SheetRound[]} rounds
 * @property {string} [edition] Present on graded sheets.
 */

/**
 * @typedef {object} SheetRound
 * @property {string} question
 * @property {string} hint
 * @property {string} caption
 * @property {string} frame A data URL.
 * @property {string[]} panels Data URLs, in screen order.
 * @property {number[]} columns Element i is the column count for i + 1 visible panels.
 * @property {SheetSlider} [slider]
 */

/**
 * @typedef {object} SheetSlider
 * @property {number[]} entries For each panel, the smallest slider value at which it is visible.
 * @property {number} replications The initial slider value.
 */

/**
 * @typedef {object} Solution
 * @property {number | null} position One-based; null if every panel is a replication.
 * @property {string} explanation
 * @property {string} unscored The reason that the round is not scored; empty if it is scored.
 * @property {SolutionFigure[]} figures
 */

/**
 * @typedef {object} SolutionFigure
 * @property {string} text
 * @property {string} imageUrl
 */

/**
 * @typedef {object} RevealedRound
 * @property {number} roundIndex
 * @property {Solution} solution
 */

/**
 * @typedef {object} StaticOutput The MIME bundle that a saved notebook shows in place of a widget.
 * @property {Record<string, string>} data
 * @property {object} metadata
 */

/**
 * @typedef {"replications" | "test_replications" | "view" | "form" | "draw_each" | "pick" | "reveal" | "deal" | "show"
 *   | "switch" | "select" | "follow" | "get_state" | "get_tests" | "prefetch" | "update_static_output"} Action
 */

/** @typedef {string | number | boolean} ActionValue */

/** @typedef {(action: Action, value?: ActionValue) => void} SendRequest */

/**
 * @typedef {object} HostRequest
 * @property {string} id
 * @property {Action} action
 * @property {ActionValue} [value]
 * @property {string[]} [cachedImageNames] The images that the reply may omit.
 * @property {string} [model] In a network, the model whose lineup sent the request.
 */

/**
 * @typedef {object} Reply
 * @property {"reply"} kind
 * @property {string} id The id of the request.
 * @property {string[]} imageNames The name of each buffer.
 * @property {number} [revision] The revision of the lineup that `state` shows.
 * @property {LineupViewState} [state]
 * @property {TestsState} [tests]
 * @property {boolean} [hasMore] Whether images remain to be prefetched.
 * @property {NetworkState} [network]
 * @property {Sheet} [sheet]
 * @property {RevealedRound} [revealedRound]
 * @property {StaticOutput} [staticOutput]
 * @property {string} [error]
 */

/**
 * @typedef {object} Acknowledgment The host has received the request `id`.
 * @property {"acknowledgment"} kind
 * @property {string} id
 */

/**
 * @typedef {object} ChangeNotification Python code or another view has changed the lineup.
 * @property {"changed"} kind
 * @property {number} revision
 */

/** @typedef {Reply | Acknowledgment | ChangeNotification} HostMessage */

/**
 * @typedef {object} Host The transport to a kernel (widget.js) or to the data in a saved page (page.js).
 * @property {(request: HostRequest) => void} send
 * @property {(listener: (message: HostMessage, buffers: DataView[]) => void) => void} addListener
 */

export {};
