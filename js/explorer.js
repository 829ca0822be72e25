// A lineup's collapsible Explore section: other displays and forms, the model's graph, and the equivalent statements.

import { CodeBlock, addActivationListener, createElement, setMarkup } from "./dom.js";

/** @import { ImageCache } from "./image-cache.js" */
/** @import { FormOption, LayerNames, LineupViewState, SendRequest } from "./protocol.js" */

/** @param {FormOption} form */
function createFormOption({ name, label, isAvailable }) {
  const option = new Option(label, name);
  option.disabled = !isAvailable;
  return option;
}

export class Explorer {
  #displaySelect = createElement("select", { "aria-label": "Another display" });
  #displayInput = createElement("input", {
    type: "text",
    "aria-label": "Your own display",
    placeholder: "or type one",
    spellcheck: "false",
  });
  #formSelect = createElement("select", { "aria-label": "Form" });
  #figure = createElement("div", { class: "ppc-image ppc-figure", role: "img", "aria-label": "The display, larger" });
  #graph = createElement("div", { class: "ppc-graph" });
  #graphHint = createElement("p", { class: "ppc-muted" }, "Click a node to switch it between kept and redrawn.");
  #statements = new CodeBlock("To keep this, add it at the end of the cell:");
  #renderedSvg = "";
  #images;

  /**
   * @param {ImageCache} images
   * @param {SendRequest} sendRequest
   */
  constructor(images, sendRequest) {
    this.#images = images;
    const controls = createElement(
      "div",
      { class: "ppc-controls" },
      createElement("span", { class: "ppc-choice" }, "Display", this.#displaySelect, this.#displayInput),
      createElement("span", { class: "ppc-choice" }, "Form", this.#formSelect),
    );
    const graphColumn = createElement("div", {}, this.#graphHint, this.#graph);
    const columns = createElement("div", { class: "ppc-columns" }, graphColumn, this.#statements.node);
    const summary = createElement("summary", {}, "Explore");
    this.node = createElement("details", { class: "ppc-explorer" }, summary, controls, this.#figure, columns);

    this.#displaySelect.addEventListener("change", () => sendRequest("show", this.#displaySelect.value));
    this.#displayInput.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && this.#displayInput.value.trim()) sendRequest("show", this.#displayInput.value);
    });
    this.#formSelect.addEventListener("change", () => sendRequest("form", this.#formSelect.value));
    addActivationListener(this.#graph, "[data-node]", ({ dataset }) => sendRequest("switch", dataset.node));
  }

  /** @param {LineupViewState} state */
  renderState({ explorer, views, view }) {
    // The order does not depend on the selection, so the arrow keys reach every entry.
    const displays = [...new Set([...explorer.suggestions, ...views])];
    this.#displaySelect.replaceChildren(...displays.map((text) => new Option(text, text)));
    this.#displaySelect.value = views[view];
    this.#formSelect.replaceChildren(...explorer.forms.map(createFormOption));
    this.#formSelect.value = explorer.form;
    this.#renderFigure(explorer.figure);
    this.#statements.setCode(explorer.statements.join("\n"));
    this.#renderGraph(explorer.graph);
  }

  /** @param {LayerNames | null} figure */
  #renderFigure(figure) {
    this.#figure.hidden = figure === null;
    if (figure === null) return;
    this.#figure.style.setProperty("--ppc-frame", this.#images.getCssUrl(figure.frame));
    this.#figure.replaceChildren(this.#images.getImage(figure.marks));
  }

  /** @param {string} svg */
  #renderGraph(svg) {
    this.#graphHint.hidden = !svg;
    if (svg === this.#renderedSvg) return;
    this.#renderedSvg = svg;
    setMarkup(this.#graph, svg, "data-node");
  }
}
