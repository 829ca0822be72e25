// The anywidget entry point. It connects a view to the kernel and adapts it to Jupyter.

import { createElement } from "./dom.js";
import { ExerciseView } from "./exercise.js";
import { LineupView } from "./lineup.js";
import { NetworkView } from "./network.js";
import { replaceSavedOutput } from "./saved-output.js";

/** @import { Host, Reply } from "./protocol.js" */
/** @import { WidgetManager } from "./saved-output.js" */

/**
 * @typedef {object} WidgetModel The part of anywidget's model that this module uses.
 * @property {(name: "static_class" | "kind") => string} get
 * @property {(event: string, listener: (...args: any[]) => void) => void} on
 * @property {(content: object) => void} send
 * @property {WidgetManager} widget_manager
 */

/** @type {Record<string, typeof LineupView | typeof NetworkView | typeof ExerciseView>} */
const VIEW_CLASSES = { lineup: LineupView, network: NetworkView, exercise: ExerciseView };
const DISCONNECTED_MESSAGE = "The kernel is gone. Run the cell again to bring this back.";

/**
 * Keep plain keys from the notebook, which treats them as commands. Running the cell and saving still reach it.
 * @param {KeyboardEvent} event
 */
function stopNotebookCommands(event) {
  const runsCell = event.key === "Enter" && event.shiftKey;
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (!runsCell && !hasModifier && event.key !== "Escape") event.stopPropagation();
}

/**
 * Build the view in `el`, and return the function that removes it.
 * @param {{model: WidgetModel, el: HTMLElement}} context
 */
function render({ model, el }) {
  /** @type {Host} */
  const host = {
    send: (request) => model.send(request),
    addListener: (listener) => model.on("msg:custom", listener),
  };

  // The static output is another output of the cell. It is hidden only while this view is visible.
  const staticClass = model.get("static_class");
  const hideRule = `.${staticClass}, .jp-OutputArea-child:has(.${staticClass}) { display: none !important; }`;
  const hideStaticOutput = () => el.append(createElement("style", {}, hideRule));
  const view = new VIEW_CLASSES[model.get("kind")](host, hideStaticOutput);

  model.on("msg:custom", (/** @type {Partial<Reply>} */ { staticOutput }) => {
    if (staticOutput) replaceSavedOutput(model.widget_manager, staticClass, staticOutput);
  });
  // Jupyter emits this event when the kernel restarts or dies.
  model.on("comm_live_update", () => view.disconnect(DISCONNECTED_MESSAGE));
  view.node.addEventListener("keydown", stopNotebookCommands);

  el.append(view.node);
  return () => {
    view.remove();
    el.replaceChildren();
  };
}

export default { render };
