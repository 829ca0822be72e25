// The view of a lineup in a notebook. The kernel holds the state, and this view renders it.

import { Slider, createElement, createSequence, setParagraphs, setText } from "./dom.js";
import { Explorer } from "./explorer.js";
import { PanelGrid } from "./grid.js";
import { ImageCache } from "./image-cache.js";
import { TEST_IMAGE_PREFIX, TestsSection } from "./tests-section.js";
import { View } from "./view.js";

/** @import { Action, Host, LineupViewState, Reply } from "./protocol.js" */

const STATIC_OUTPUT_DEBOUNCE_MS = 400;

export class LineupView extends View {
  /** @type {LineupViewState | null} */
  #state = null;
  #renderedRevision = -1;
  /** The latest revision that the host has announced. */
  #hostRevision = -1;
  #staticOutputTimeoutId = 0;
  /** The render id for which hidden panels were last prefetched. */
  #prefetchedRenderId = "";
  /** The value of `testReplications` when the tests were last requested. */
  #requestedTestReplications = 0;
  #images = new ImageCache();

  #heading = createElement("p", { class: "ppc-heading" });
  #lead = createElement("p", { class: "ppc-lead" });
  #dealButton = createElement("button", { type: "button" }, "Deal again");
  #revealButton = createElement("button", { type: "button" }, "Reveal");
  #slider = new Slider("Replications in the lineup", (value) => this.sendRequest("replications", value));
  #displaySelect = createElement("select", { "aria-label": "Display" });
  #displayTitle = createElement("code");
  #drawEachCheckbox = createElement("input", { type: "checkbox" });
  #drawEachLabel = createElement(
    "label",
    { class: "ppc-switch", title: "Give each replication its own posterior draw. Such a round is not scored." },
    this.#drawEachCheckbox,
    "A draw for each panel",
  );
  #warnings = createElement("div", { class: "ppc-warning" });
  #notes = createElement("div", { class: "ppc-notes" });
  #caption = createElement("p", { class: "ppc-caption" });
  #grid = new PanelGrid(this.#images, {
    onPick: (_position, imageName) => this.sendRequest("pick", imageName),
    onConfirm: () => this.sendRequest("reveal"),
  });
  #tests = new TestsSection(this.#images, this.sendRequest);
  #explorer = new Explorer(this.#images, this.sendRequest);

  /**
   * @param {Host} host
   * @param {() => void} onFirstShow
   */
  constructor(host, onFirstShow) {
    super(host, "ppc-lineup", onFirstShow);
    this.#buildLayout();
    this.#addListeners();
    this.sendRequest("get_state");
  }

  remove() {
    super.remove();
    clearTimeout(this.#staticOutputTimeoutId);
    this.#images.evictImages(() => true);
  }

  getCachedImageNames() {
    return this.#images.names;
  }

  /** @param {number} revision */
  onHostChange(revision) {
    this.#hostRevision = revision;
    if (this.isIdle) this.onIdle();
  }

  /**
   * @param {Reply} reply
   * @param {DataView[]} buffers
   * @param {Action} action
   */
  async onReply(reply, buffers, action) {
    this.#images.addBuffers(reply.imageNames, buffers);
    if (reply.hasMore) this.channel.enqueueRequest("prefetch");
    if (reply.error) {
      this.#handleError(reply.error, action);
    } else if (reply.state) {
      await this.#acceptState(reply.state, reply.revision ?? 0);
    } else if (reply.tests) {
      await this.#images.waitUntilLoaded(reply.imageNames);
      this.#tests.setResults(reply.tests);
    } else {
      return;
    }
    if (this.#state) this.#renderState(this.#state);
  }

  /** Request whatever is out of date, and become idle only if nothing is. */
  onIdle() {
    const state = this.#state;
    if (this.#hostRevision > this.#renderedRevision) return this.sendRequest("get_state");
    if (state && this.#tests.needsResults(state)) {
      this.#requestedTestReplications = state.testReplications;
      return this.sendRequest("get_tests");
    }
    super.onIdle();
  }

  #buildLayout() {
    const text = createElement("div", { class: "ppc-text", "aria-live": "polite" }, this.#heading, this.#lead);
    const buttons = createElement("div", { class: "ppc-buttons" }, this.#dealButton, this.#revealButton);
    const display = createElement("span", { class: "ppc-display" }, this.#displayTitle, this.#displaySelect);
    this.body.append(
      createElement("div", { class: "ppc-header" }, text, buttons),
      this.#warnings,
      createElement("div", { class: "ppc-controls" }, this.#slider.node, this.#drawEachLabel, display),
      this.#grid.node,
      this.#caption,
      this.#notes,
      this.#explorer.node,
      this.#tests.node,
    );
  }

  #addListeners() {
    this.#dealButton.addEventListener("click", () => this.sendRequest("deal"));
    this.#revealButton.addEventListener("click", () => this.sendRequest("reveal"));
    this.#displaySelect.addEventListener("change", () => this.sendRequest("view", this.#displaySelect.selectedIndex));
    this.#drawEachCheckbox.addEventListener("change", () => {
      this.sendRequest("draw_each", this.#drawEachCheckbox.checked);
    });
    // Prefetching waits for the first interaction, so that an unused lineup causes no work in the kernel.
    for (const type of ["pointerover", "focusin"]) this.node.addEventListener(type, () => this.#startPrefetch());
  }

  #startPrefetch() {
    if (!this.#state || this.#prefetchedRenderId === this.#state.renderId) return;
    this.#prefetchedRenderId = this.#state.renderId;
    this.channel.enqueueRequest("prefetch");
  }

  /**
   * Show `error`, and record the request as answered so that `onIdle` does not repeat it.
   * @param {string} error
   * @param {Action} action
   */
  #handleError(error, action) {
    this.#hostRevision = this.#renderedRevision;
    if (action !== "get_tests" || !this.#state) return this.showError(error);
    const { designVersion } = this.#state;
    this.#tests.setResults({ replications: this.#requestedTestReplications, designVersion, results: [], error });
  }

  /**
   * Adopt `state` once its images have loaded, and evict the images of earlier render ids.
   * @param {LineupViewState} state
   * @param {number} revision
   */
  async #acceptState(state, revision) {
    const figureNames = Object.values(state.explorer.figure ?? {});
    await this.#images.waitUntilLoaded([state.frame, ...state.panels, ...figureNames]);
    this.#images.evictImages((name) => !name.startsWith(`${state.renderId}/`) && !name.startsWith(TEST_IMAGE_PREFIX));
    const isInitialState = this.#state === null && revision === 0; // the cell has already rendered its static output
    if (!isInitialState) this.#scheduleStaticOutputUpdate();
    this.#state = state;
    this.#renderedRevision = revision;
    this.showBody();
  }

  #scheduleStaticOutputUpdate() {
    clearTimeout(this.#staticOutputTimeoutId);
    const requestUpdate = () => this.channel.enqueueRequest("update_static_output");
    this.#staticOutputTimeoutId = setTimeout(requestUpdate, STATIC_OUTPUT_DEBOUNCE_MS);
  }

  /** @param {LineupViewState} state */
  #renderState(state) {
    const isRevealed = state.dataPosition !== null;
    setText(this.#heading, state.heading);
    setText(this.#lead, state.lead);
    setText(this.#caption, state.caption.join(" "));
    setParagraphs(this.#warnings, state.warnings);
    setParagraphs(this.#notes, state.notes);
    this.#revealButton.hidden = !state.hasData;
    this.#revealButton.ariaDisabled = String(isRevealed); // a disabled button would lose the keyboard focus
    this.#revealButton.classList.toggle("ppc-primary", state.pickedPosition !== null && !isRevealed);
    this.#renderControls(state);
    const isLocked = isRevealed || !state.hasData;
    this.#grid.renderPanels({ ...state, isLocked, isPickPending: this.channel.isQueued("pick") });
    this.#explorer.renderState(state);
    this.#tests.renderState(state, this.channel.isQueued("test_replications"));
  }

  /**
   * A control with a queued request keeps its value, which is newer than `state`.
   * @param {LineupViewState} state
   */
  #renderControls(state) {
    if (!this.channel.isQueued("replications")) {
      this.#slider.setStops(createSequence(state.maxReplications), state.replications);
    }
    if (this.#displaySelect.textContent !== state.views.join("")) {
      this.#displaySelect.replaceChildren(...state.views.map((title) => createElement("option", {}, title)));
    }
    if (!this.channel.isQueued("view")) this.#displaySelect.selectedIndex = state.view;
    const hasSeveralDisplays = state.views.length > 1;
    this.#displaySelect.hidden = !hasSeveralDisplays;
    this.#displayTitle.hidden = hasSeveralDisplays;
    setText(this.#displayTitle, state.views[state.view]);
    if (!this.channel.isQueued("draw_each")) this.#drawEachCheckbox.checked = state.drawEach === true;
    this.#drawEachLabel.hidden = state.drawEach === null;
  }
}
