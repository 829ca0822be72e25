// The grid of a lineup's panels.

import { createElement, createUniqueId, setText } from "./dom.js";

/** @import { ImageCache } from "./image-cache.js" */

/**
 * @typedef {object} GridState
 * @property {string} frame The name of the axes image.
 * @property {string[]} panels The names of the panel images, in screen order.
 * @property {number} columnCount
 * @property {number | null} pickedPosition One-based.
 * @property {number | null} dataPosition One-based; null before the reveal, and if there are no data.
 * @property {boolean} isLocked Whether the pick cannot change.
 * @property {boolean} isPickPending Whether a pick that is newer than `pickedPosition` is queued.
 */

/**
 * @typedef {object} GridListeners
 * @property {(position: number, imageName: string) => void} onPick
 * @property {() => void} onConfirm Called when Enter is pressed on the picked panel.
 */

/** @typedef {{node: HTMLElement, radio: HTMLInputElement, positionLabel: HTMLElement, tag: HTMLElement}} Panel */

/**
 * Return the label in a panel's corner, which only a locked grid has.
 * @param {GridState} state
 * @param {number} position
 */
function formatPanelTag({ isLocked, dataPosition, pickedPosition }, position) {
  if (!isLocked) return "";
  if (position === dataPosition) return "data";
  return position === pickedPosition ? "your pick" : "";
}

/** Panels are radio buttons, so that keyboards and screen readers can operate them. */
export class PanelGrid {
  node = createElement("div", { class: "ppc-grid", role: "radiogroup", "aria-label": "Panels" });
  /** By image name. @type {Map<string, Panel>} */
  #panels = new Map();
  #radioGroupName = createUniqueId();
  #isLocked = false;
  #images;
  #listeners;

  /**
   * @param {ImageCache} images
   * @param {GridListeners} listeners
   */
  constructor(images, listeners) {
    this.#images = images;
    this.#listeners = listeners;
    this.node.addEventListener("keydown", (event) => this.#handleKey(event));
    this.node.addEventListener("click", (event) => {
      if (this.#isLocked) event.preventDefault();
    });
  }

  /**
   * Show `state`. Panels that remain keep their elements, and the keyboard focus keeps its position.
   * @param {GridState} state
   */
  renderPanels(state) {
    const previousFocusIndex = [...this.node.children].findIndex((node) => node.contains(document.activeElement));
    const focusIndex = Math.min(previousFocusIndex, state.panels.length - 1);
    this.#isLocked = state.isLocked;
    this.node.style.setProperty("--ppc-frame", this.#images.getCssUrl(state.frame));
    this.node.style.setProperty("--ppc-column-count", String(state.columnCount));
    for (const [name, panel] of this.#panels) {
      if (state.panels.includes(name)) continue;
      panel.node.remove();
      this.#panels.delete(name);
    }
    state.panels.forEach((name, index) => {
      const panel = this.#panels.get(name) ?? this.#createPanel(name);
      const currentNode = this.node.children[index];
      if (currentNode !== panel.node) this.node.insertBefore(panel.node, currentNode ?? null);
      this.#renderPanel(panel, state, index + 1, index === focusIndex);
    });
  }

  /**
   * @param {Panel} panel
   * @param {GridState} state
   * @param {number} position One-based.
   * @param {boolean} hasFocus
   */
  #renderPanel({ node, radio, positionLabel, tag }, state, position, hasFocus) {
    const tagText = formatPanelTag(state, position);
    setText(positionLabel, String(position));
    setText(tag, tagText);
    node.classList.toggle("ppc-data", position === state.dataPosition);
    radio.setAttribute("aria-label", tagText ? `Panel ${position}, ${tagText}` : `Panel ${position}`);
    // A disabled input would lose the keyboard focus, and the notebook would take later keys as commands.
    radio.disabled = state.isLocked && !hasFocus;
    radio.ariaDisabled = String(state.isLocked);
    if (hasFocus) radio.focus({ preventScroll: true });
    if (!state.isPickPending) radio.checked = position === state.pickedPosition;
  }

  /** @param {string} name */
  #createPanel(name) {
    const radio = createElement("input", { type: "radio", name: this.#radioGroupName });
    const positionLabel = createElement("span", { class: "ppc-position" });
    const tag = createElement("span", { class: "ppc-tag" });
    const image = createElement("span", { class: "ppc-image" }, this.#images.getImage(name));
    const node = createElement("label", { class: "ppc-panel" }, radio, image, positionLabel, tag);
    radio.addEventListener("change", () => this.#listeners.onPick([...this.node.children].indexOf(node) + 1, name));
    const panel = { node, radio, positionLabel, tag };
    this.#panels.set(name, panel);
    return panel;
  }

  /**
   * Move the pick in two dimensions. A native radio group moves in only one.
   * @param {KeyboardEvent} event
   */
  #handleKey(event) {
    const radios = [...this.node.querySelectorAll("input")];
    const index = radios.indexOf(/** @type {HTMLInputElement} */ (event.target));
    if (index < 0 || event.shiftKey || event.ctrlKey || event.metaKey || event.altKey) return;
    const columnCount = getComputedStyle(this.node).gridTemplateColumns.split(" ").length;
    /** @type {Record<string, number>} */
    const targetIndexByKey = {
      ArrowLeft: index - 1,
      ArrowRight: index + 1,
      ArrowUp: index - columnCount,
      ArrowDown: index + columnCount,
      Home: 0,
      End: radios.length - 1,
      Enter: index,
    };
    if (!(event.key in targetIndexByKey)) return;
    event.preventDefault();
    if (this.#isLocked) return;
    if (event.key === "Enter" && radios[index].checked) return this.#listeners.onConfirm();
    const target = radios[targetIndexByKey[event.key]];
    target?.focus();
    target?.click();
  }
}
