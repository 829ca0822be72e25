// The view of an exercise, in a notebook or in a saved page.

import { Slider, createElement, createSequence, setText } from "./dom.js";
import { createScorePage, createSubmissionPage } from "./final-page.js";
import { PanelGrid } from "./grid.js";
import { ImageCache } from "./image-cache.js";
import { ResponseStore } from "./response-store.js";
import { formatVerdict } from "./scoring.js";
import { View } from "./view.js";

/** @import { Host, Reply, RevealedRound, Sheet, SheetRound, SolutionFigure } from "./protocol.js" */
/** @import { Answer } from "./response-store.js" */

const NO_STORAGE_MESSAGE = "This browser will not keep your progress, so do not reload or close the page.";

/**
 * @param {number} roundIndex
 * @param {number | "frame"} panel A one-based panel number, or the round's axes.
 */
function getRoundImageName(roundIndex, panel) {
  return `${roundIndex}/${panel}`;
}

/**
 * Return the one-based numbers of the panels that are visible at the slider value `replications`.
 * @param {SheetRound} round
 * @param {number} replications
 */
function findVisiblePanels({ panels, slider }, replications) {
  const panelNumbers = createSequence(panels.length);
  return slider ? panelNumbers.filter((panel) => slider.entries[panel - 1] <= replications) : panelNumbers;
}

/**
 * Return the one-based screen position of `panel`, or null if it is null or hidden.
 * @param {number[]} visiblePanels
 * @param {number | null} panel
 */
function findScreenPosition(visiblePanels, panel) {
  if (panel === null || !visiblePanels.includes(panel)) return null;
  return visiblePanels.indexOf(panel) + 1;
}

/** @param {ResponseStore} store */
function formatPageTitle({ sheet, pageIndex }) {
  const roundCount = sheet.rounds.length;
  const parts = [sheet.title];
  if (sheet.edition) parts.push(`Edition ${sheet.edition}`);
  if (roundCount > 1 && pageIndex < roundCount) parts.push(`Round ${pageIndex + 1} of ${roundCount}`);
  return parts.filter(Boolean).join(" · ");
}

/** @param {SolutionFigure} figure */
function createSolutionFigure({ text, imageUrl }) {
  const image = createElement("img", { src: imageUrl, alt: "" });
  return createElement("div", { class: "ppc-test" }, image, createElement("p", {}, text));
}

/** Shows one round at a time. The host supplies the sheet, and a round's solution only at its reveal. */
export class ExerciseView extends View {
  /** Null until the sheet arrives. @type {ResponseStore | null} */
  #store = null;
  #images = new ImageCache();
  #grid = new PanelGrid(this.#images, {
    onPick: (position) => this.#pickPanel(position),
    onConfirm: () => this.#revealOrContinue(),
  });
  #slider = new Slider("Replications in the lineup", (value) => this.#setReplications(value));
  #title = createElement("p", { class: "ppc-muted" });
  #heading = createElement("p", { class: "ppc-heading", tabindex: "-1" });
  #lead = createElement("p", { class: "ppc-lead" });
  #hintText = createElement("p");
  #hint = createElement("details", {}, createElement("summary", {}, "Hint"), this.#hintText);
  #caption = createElement("p", { class: "ppc-caption" });
  #figures = createElement("div");
  #reasonInput = createElement("input", {
    type: "text",
    maxlength: "500",
    placeholder: "What made it stand out?",
    "aria-label": "Why?",
  });
  #verdict = createElement("p", { class: "ppc-verdict", "aria-live": "polite" });
  #backButton = createElement("button", { type: "button" }, "Back");
  #nextButton = createElement("button", { type: "button" });
  #restartButton = createElement("button", { type: "button" }, "Start again");
  #roundPage = createElement("div", { class: "ppc-stack" });
  #finalPage = createElement("div", { class: "ppc-stack" });
  /** Another tab changed localStorage. @param {StorageEvent} event */
  #onStorage = (event) => {
    if (event.key === this.#store?.storageKey) this.#renderPage();
  };

  /**
   * @param {Host} host
   * @param {() => void} onFirstShow
   */
  constructor(host, onFirstShow) {
    super(host, "ppc-exercise", onFirstShow);
    this.#buildLayout();
    this.#addListeners();
    this.sendRequest("get_state");
  }

  remove() {
    removeEventListener("storage", this.#onStorage);
    super.remove();
  }

  /** @param {Reply} reply */
  async onReply({ error, sheet, revealedRound }) {
    if (error) return this.showError(error);
    if (sheet) this.#loadSheet(sheet);
    this.showBody();
    if (revealedRound) this.#showSolution(revealedRound);
    else this.#renderPage();
  }

  #buildLayout() {
    const header = createElement("div", {}, this.#heading, this.#lead);
    this.#roundPage.append(header, this.#hint, this.#slider.node, this.#grid.node, this.#caption, this.#figures);
    const buttons = [this.#backButton, this.#restartButton, this.#nextButton];
    const toolbar = createElement("div", { class: "ppc-toolbar" }, this.#verdict, this.#reasonInput, ...buttons);
    this.body.append(this.#title, this.#roundPage, this.#finalPage, toolbar);
  }

  #addListeners() {
    this.#backButton.addEventListener("click", () => this.#changePage(-1));
    this.#nextButton.addEventListener("click", () => this.#revealOrContinue());
    this.#restartButton.addEventListener("click", () => this.#restartExercise());
    this.#reasonInput.addEventListener("input", () => {
      this.#updateAnswer((answer) => (answer.reason = this.#reasonInput.value));
    });
    this.#reasonInput.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing) this.#revealOrContinue();
    });
    addEventListener("storage", this.#onStorage);
  }

  /** @param {Sheet} sheet */
  #loadSheet(sheet) {
    this.#store = new ResponseStore(sheet);
    sheet.rounds.forEach(({ frame, panels }, roundIndex) => {
      this.#images.addUrl(getRoundImageName(roundIndex, "frame"), frame);
      panels.forEach((url, index) => this.#images.addUrl(getRoundImageName(roundIndex, index + 1), url));
    });
  }

  /**
   * Record a solution. Scroll to the data only at the first reveal, and not when a reload fetches it again.
   * @param {RevealedRound} revealedRound
   */
  #showSolution({ roundIndex, solution }) {
    if (!this.#store) return;
    const answer = this.#store.answers[roundIndex];
    const isFirstReveal = !answer.revealed;
    answer.revealed = true;
    this.#store.solutions.set(roundIndex, solution);
    this.#renderPage();
    if (isFirstReveal) this.node.querySelector(".ppc-data")?.scrollIntoView({ block: "center", behavior: "instant" });
  }

  /** @param {(answer: Answer, round: SheetRound) => void} mutate Changes the visible round's answer. */
  #updateAnswer(mutate) {
    const store = this.#store;
    const answer = store?.answers[store.pageIndex];
    if (answer) mutate(answer, store.sheet.rounds[store.pageIndex]);
    this.#renderPage();
  }

  /** @param {number} position One-based, among the visible panels. */
  #pickPanel(position) {
    this.#updateAnswer((answer, round) => {
      answer.pick = findVisiblePanels(round, answer.replications)[position - 1];
    });
  }

  /** @param {number} replications */
  #setReplications(replications) {
    this.#updateAnswer((answer) => {
      answer.replications = replications;
      if (!answer.revealed) answer.fewest = Math.min(answer.fewest, replications + 1);
    });
  }

  #revealOrContinue() {
    const store = this.#store;
    if (!store || this.#nextButton.disabled || this.#nextButton.hidden) return;
    if (store.sheet.graded || store.answers[store.pageIndex].revealed) this.#changePage(1);
    else this.sendRequest("reveal", store.pageIndex);
  }

  /** @param {number} offset Added to the page index. */
  #changePage(offset) {
    if (this.#store) this.#store.pageIndex += offset;
    this.#hint.open = false;
    this.#renderPage();
    this.#heading.focus({ preventScroll: true });
    this.#title.scrollIntoView({ block: "nearest" });
  }

  #restartExercise() {
    if (!this.#store) return;
    const { sheet } = this.#store;
    if (sheet.graded && !confirm("Clear all your answers?")) return;
    this.#store.deleteProgress();
    this.#store = new ResponseStore(sheet);
    this.#changePage(0);
  }

  /** Persist the answers and render the current page. */
  #renderPage() {
    const store = this.#store;
    if (!store) return;
    store.saveProgress();
    if (!store.isPersistent) this.setWarning(NO_STORAGE_MESSAGE);
    // Solutions are not persisted, so a round that was revealed before a reload, or in another tab, lacks its solution.
    const unloadedIndex = store.answers.findIndex(({ revealed }, index) => revealed && !store.solutions.has(index));
    if (unloadedIndex >= 0) return this.sendRequest("reveal", unloadedIndex);

    const isFinalPage = store.pageIndex === store.sheet.rounds.length;
    setText(this.#title, formatPageTitle(store));
    for (const node of [this.#roundPage, this.#reasonInput, this.#verdict, this.#nextButton]) node.hidden = isFinalPage;
    for (const node of [this.#finalPage, this.#restartButton]) node.hidden = !isFinalPage;
    this.#backButton.hidden = store.pageIndex === 0;
    if (isFinalPage) {
      const createPage = store.sheet.graded ? createSubmissionPage : createScorePage;
      this.#finalPage.replaceChildren(...createPage(store));
    } else {
      this.#renderQuestion(store);
      this.#renderPanels(store);
      this.#renderToolbar(store);
    }
  }

  /** @param {ResponseStore} store */
  #renderQuestion({ sheet, pageIndex, answers }) {
    const round = sheet.rounds[pageIndex];
    setText(this.#heading, round.question);
    setText(this.#lead, pageIndex === 0 ? sheet.lead : "");
    setText(this.#hintText, round.hint);
    setText(this.#caption, round.caption);
    this.#hint.hidden = !round.hint;
    this.#slider.node.hidden = !round.slider;
    this.#slider.setStops(createSequence(round.panels.length - 1), answers[pageIndex].replications);
  }

  /**
   * Render the grid, and after the reveal the verdict and the figures.
   * @param {ResponseStore} store
   */
  #renderPanels(store) {
    const roundIndex = store.pageIndex;
    const round = store.sheet.rounds[roundIndex];
    const answer = store.answers[roundIndex];
    const solution = store.getSolution(roundIndex);
    const visiblePanels = findVisiblePanels(round, answer.replications);
    const pickedPosition = findScreenPosition(visiblePanels, answer.pick);
    const dataPosition = findScreenPosition(visiblePanels, solution?.position ?? null);
    if (!solution && pickedPosition === null) answer.pick = null; // the slider may have hidden the pick
    this.#grid.renderPanels({
      frame: getRoundImageName(roundIndex, "frame"),
      panels: visiblePanels.map((panel) => getRoundImageName(roundIndex, panel)),
      columnCount: round.columns[visiblePanels.length - 1],
      pickedPosition,
      dataPosition,
      isLocked: solution !== null,
      isPickPending: false,
    });
    setText(this.#verdict, solution ? `${formatVerdict(answer, solution, dataPosition)} ${solution.explanation}` : "");
    this.#verdict.hidden = !solution;
    this.#figures.replaceChildren(...(solution?.figures ?? []).map(createSolutionFigure));
  }

  /** @param {ResponseStore} store */
  #renderToolbar(store) {
    const { sheet, pageIndex } = store;
    const answer = store.answers[pageIndex];
    const isRevealed = store.getSolution(pageIndex) !== null;
    if (this.#reasonInput.value !== answer.reason) this.#reasonInput.value = answer.reason;
    this.#reasonInput.readOnly = isRevealed;
    const continueLabel = pageIndex === sheet.rounds.length - 1 ? "Finish" : "Next";
    setText(this.#nextButton, sheet.graded || isRevealed ? continueLabel : "Reveal");
    this.#nextButton.disabled = !sheet.graded && answer.pick === null;
    this.#nextButton.classList.toggle("ppc-primary", answer.pick !== null);
  }
}
