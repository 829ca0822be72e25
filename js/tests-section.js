// The section under a lineup's panels: the tests' slider and, after the reveal, their figures and p-values.

import { Slider, createElement, setText } from "./dom.js";

/** @import { ImageCache } from "./image-cache.js" */
/** @import { LineupViewState, SendRequest, TestSummary, TestsState } from "./protocol.js" */

/** The prefix of the names of the tests' images, which outlive a change of render id. */
export const TEST_IMAGE_PREFIX = "tests/";

export class TestsSection {
  #status = createElement("p", { class: "ppc-muted" });
  #results = createElement("div", { class: "ppc-results" });
  /** @type {TestsState | null} */
  #tests = null;
  #images;
  #slider;

  /**
   * @param {ImageCache} images
   * @param {SendRequest} sendRequest
   */
  constructor(images, sendRequest) {
    this.#images = images;
    this.#slider = new Slider("Replications behind the tests", (value) => sendRequest("test_replications", value));
    const controls = createElement("div", { class: "ppc-controls" }, this.#slider.node, this.#status);
    this.node = createElement("section", { class: "ppc-tests", "aria-label": "Tests" }, controls, this.#results);
  }

  /**
   * Whether `state` has visible tests whose results are missing or out of date.
   * @param {LineupViewState} state
   */
  needsResults(state) {
    const tests = this.#tests;
    const isCurrent = tests?.replications === state.testReplications && tests.designVersion === state.designVersion;
    return state.testsVisible && state.testNames.length > 0 && !isCurrent;
  }

  /**
   * @param {LineupViewState} state
   * @param {boolean} isSliderPending Whether a slider value that is newer than `state` is queued.
   */
  renderState(state, isSliderPending) {
    this.node.hidden = state.testNames.length === 0;
    if (!isSliderPending) this.#slider.setStops(state.testReplicationStops, state.testReplications);
    if (!state.testsVisible) this.setResults(null);
    setText(this.#status, this.#formatStatus(state));
    this.#results.classList.toggle("ppc-stale", this.needsResults(state));
  }

  /**
   * Show `tests`, or nothing if it is null, and evict the images of earlier results.
   * @param {TestsState | null} tests
   */
  setResults(tests) {
    this.#tests = tests;
    const results = tests?.results ?? [];
    this.#results.replaceChildren(...results.map((result) => this.#createResultCard(result)));
    if (tests?.error) this.#results.prepend(createElement("div", { class: "ppc-error", role: "alert" }, tests.error));
    const usedNames = results.flatMap(({ figure }) => [figure.frame, figure.marks]);
    this.#images.evictImages((name) => name.startsWith(TEST_IMAGE_PREFIX) && !usedNames.includes(name));
  }

  /** @param {LineupViewState} state */
  #formatStatus(state) {
    if (state.testsVisible) return this.needsResults(state) ? "Replicating…" : "";
    const testCount = state.testNames.length;
    return testCount === 1 ? "1 test appears after the reveal." : `${testCount} tests appear after the reveal.`;
  }

  /** @param {TestSummary} result */
  #createResultCard({ name, expression, headline, details, figure }) {
    const description = `${expression} for the data and for the replications`;
    const marks = this.#images.getImage(figure.marks);
    const image = createElement("div", { class: "ppc-image", role: "img", "aria-label": description }, marks);
    image.style.setProperty("--ppc-frame", this.#images.getCssUrl(figure.frame));
    const title = createElement("p", { class: "ppc-name" }, createElement("strong", {}, name));
    if (name !== expression) title.append(" ", createElement("code", {}, expression));
    const text = createElement(
      "div",
      { class: "ppc-text" },
      title,
      createElement("p", { class: "ppc-headline" }, headline),
      ...details.map((detail) => createElement("p", { class: "ppc-muted" }, detail)),
    );
    return createElement("div", { class: "ppc-test" }, image, text);
  }
}
