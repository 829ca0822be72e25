// JupyterLab routes a kernel's update_display_data by a table that a page reload empties. The view therefore
// writes the static output into the notebook document itself.

/** @import { StaticOutput } from "./protocol.js" */

/**
 * @typedef {object} OutputList JupyterLab's IOutputAreaModel.
 * @property {() => {data?: Record<string, unknown>}[]} toJSON
 * @property {(index: number, output: object) => void} set
 */

/**
 * @typedef {object} WidgetManager
 * @property {{model: {cells: Iterable<{outputs?: OutputList}>}}} [context] Present only in an editable notebook.
 */

/**
 * Replace each output whose HTML has the class `className` by `output`.
 * @param {WidgetManager} manager
 * @param {string} className
 * @param {StaticOutput} output
 */
export function replaceSavedOutput(manager, className, output) {
  for (const { outputs } of manager.context?.model.cells ?? []) {
    outputs?.toJSON().forEach(({ data }, index) => {
      const html = String(data?.["text/html"]);
      if (html.includes(className) && html !== output.data["text/html"]) {
        outputs.set(index, { output_type: "display_data", ...output });
      }
    });
  }
}
