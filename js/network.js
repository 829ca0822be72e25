// The view of a network of models: its diagram and ranking, and the details of the selected model or edge.

import { CodeBlock, addActivationListener, createElement, setMarkup, setText } from "./dom.js";
import { LineupView } from "./lineup.js";
import { View } from "./view.js";

/** @import { Action, ActionValue, Host, Neighbor, NetworkState, Reply } from "./protocol.js" */

const MAX_VISIBLE_NEIGHBORS = 10; // the others are in a collapsed section

export class NetworkView extends View {
  #graph = createElement("div", { class: "ppc-models" });
  #ranking = createElement("div");
  #tests = createElement("div");
  #status = createElement("p", { class: "ppc-muted", "aria-live": "polite" });
  #heading = createElement("p", { class: "ppc-heading" });
  #edgeComparison = createElement("div");
  #statements = createElement("pre", { class: "ppc-statements" });
  #cell = new CodeBlock("To keep this model, put it in a cell:");
  #neighbors = createElement("div", { class: "ppc-neighbors" });
  #lineupContainer = createElement("div");
  #detail = createElement("section", { class: "ppc-detail" });
  /** The nested lineup of the selected model. @type {{model: string, view: LineupView} | null} */
  #lineup = null;
  #host;

  /**
   * @param {Host} host
   * @param {() => void} onFirstShow
   */
  constructor(host, onFirstShow) {
    super(host, "ppc-network", onFirstShow);
    this.#host = host;
    this.#buildLayout();
    addActivationListener(this.#graph, "[data-model], [data-edge]", ({ dataset }) => {
      this.#sendRequestWithStatus("select", dataset.model ?? Number(dataset.edge));
    });
    this.#sendRequestWithStatus("get_state");
  }

  remove() {
    super.remove();
    this.#lineup?.view.remove();
  }

  onIdle() {
    setText(this.#status, "Click a model for its statements, neighbours and lineup, or a change for what it does.");
    super.onIdle();
  }

  /** @param {Reply} reply */
  async onReply({ error, network }) {
    if (error) return this.showError(error);
    if (!network) return;
    const isInitialState = this.body.hidden; // the cell has already rendered its static output
    if (!isInitialState) this.channel.enqueueRequest("update_static_output");
    this.showBody();
    // The kernel generates this markup, and escapes the user's text in it.
    setMarkup(this.#graph, network.graph, "aria-label");
    this.#ranking.innerHTML = network.ranking;
    this.#tests.innerHTML = network.tests;
    this.#edgeComparison.innerHTML = network.edgeComparison;
    this.#renderSelection(network);
  }

  #buildLayout() {
    const source = createElement("div", {}, this.#statements, this.#cell.node);
    const modelDetail = createElement("div", { class: "ppc-columns" }, source, this.#neighbors);
    this.#detail.append(this.#heading, this.#edgeComparison, modelDetail, this.#lineupContainer);
    const overview = createElement("div", { class: "ppc-columns" }, this.#graph, this.#ranking);
    const tests = createElement("section", { class: "ppc-tests" }, this.#tests);
    this.body.append(overview, this.#status, this.#detail, tests);
  }

  /**
   * @param {Action} action
   * @param {ActionValue} [value]
   */
  #sendRequestWithStatus(action, value) {
    setText(this.#status, action === "follow" ? `Fitting and testing: ${value}…` : "Working…");
    this.sendRequest(action, value);
  }

  /** @param {NetworkState} state */
  #renderSelection({ model, edgeComparison, statements, cell, neighbors }) {
    this.#detail.hidden = model === null && !edgeComparison;
    for (const node of [this.#heading, this.#statements, this.#neighbors]) node.hidden = model === null;
    setText(this.#heading, model ?? "");
    setText(this.#statements, statements);
    this.#cell.setCode(cell);
    this.#renderNeighbors(neighbors);
    this.#showLineup(model);
  }

  /** @param {Neighbor[]} neighbors */
  #renderNeighbors(neighbors) {
    const label = neighbors.length > 0 ? "One step away. Click to fit:" : "No neighbours are known for this model.";
    const controls = neighbors.map((neighbor) => this.#createNeighborControl(neighbor));
    const overflow = controls.splice(MAX_VISIBLE_NEIGHBORS);
    this.#neighbors.replaceChildren(createElement("p", { class: "ppc-muted" }, label), ...controls);
    if (overflow.length > 0) {
      const summary = createElement("summary", {}, `${overflow.length} more`);
      this.#neighbors.append(createElement("details", {}, summary, ...overflow));
    }
  }

  /** @param {Neighbor} neighbor */
  #createNeighborControl({ label, statements, repairedTests }) {
    const button = createElement("button", { type: "button", title: statements }, label);
    button.addEventListener("click", () => this.#sendRequestWithStatus("follow", label));
    if (repairedTests.length === 0) return button;
    button.classList.add("ppc-primary");
    const reason = createElement("span", { class: "ppc-muted" }, `for ${repairedTests.join(", ")}`);
    return createElement("p", {}, button, reason);
  }

  /**
   * Replace the nested lineup by that of `model`. Its requests use this view's host, with the model's name added.
   * @param {string | null} model
   */
  #showLineup(model) {
    if (this.#lineup?.model === model) return;
    this.#lineup?.view.remove();
    this.#lineup = null;
    if (model === null) return;
    /** @type {Host} */
    const modelHost = {
      send: (request) => this.#host.send({ ...request, model }),
      addListener: this.#host.addListener,
    };
    const view = new LineupView(modelHost, () => {});
    this.#lineup = { model, view };
    this.#lineupContainer.append(view.node);
  }
}
