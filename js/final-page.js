// The page that follows an exercise's last round: the score of a practice sheet, or the submission of a graded one.

import { CodeBlock, createElement, setText } from "./dom.js";
import { encodeResponseCode, serializeResponse } from "./response-format.js";
import { computeScore } from "./scoring.js";

/** @import { Solution } from "./protocol.js" */
/** @import { ResponseStore } from "./response-store.js" */
/** @import { PracticeScore } from "./scoring.js" */

const MAX_FILE_NAME_WORDS = 12;

/** @param {number} probability */
function formatFrequency(probability) {
  if (probability < 1e-6) return "less than 1 time in a million";
  return `1 time in ${Number((1 / probability).toPrecision(2)).toLocaleString("en")}`;
}

/** @param {PracticeScore} score */
function formatGuessingComparison({ correctCount, expectedCorrectCount, pValue }) {
  const expectation = `Guessing would find ${expectedCorrectCount.toFixed(2)} on average`;
  if (correctCount === 0) return `${expectation}.`;
  return `${expectation}, and do as well as you ${formatFrequency(pValue)}.`;
}

/**
 * @param {number | null} pick
 * @param {Solution | null} solution
 */
function formatOutcome(pick, solution) {
  if (!solution) return "Not answered.";
  if (!solution.position) return "No data.";
  const outcome = pick === solution.position ? "Found." : "Missed.";
  return solution.unscored ? `${outcome} Not scored.` : outcome;
}

/**
 * Return the elements of a practice sheet's final page.
 * @param {ResponseStore} store
 */
export function createScorePage(store) {
  const items = store.answers.map(({ pick, reason }, roundIndex) => {
    const outcome = createElement("strong", {}, formatOutcome(pick, store.getSolution(roundIndex)));
    return createElement("li", {}, outcome, ` ${reason}`);
  });
  const list = createElement("ol", {}, ...items);
  const score = computeScore(store);
  if (score.scoredCount === 0) return [createElement("p", { class: "ppc-heading" }, "No round was scored."), list];
  const noun = score.scoredCount === 1 ? "round" : "rounds";
  const heading = `You found the data in ${score.correctCount} of ${score.scoredCount} ${noun}.`;
  return [
    createElement("p", { class: "ppc-heading" }, heading),
    createElement("p", { class: "ppc-lead" }, formatGuessingComparison(score)),
    list,
  ];
}

/** @param {ResponseStore} store */
function downloadResponse(store) {
  const href = URL.createObjectURL(new Blob([serializeResponse(store)], { type: "application/json" }));
  const words = `${store.sheet.title} ${store.student}`.match(/[\p{L}\p{N}]+/gu) ?? [];
  const stem = [...words.slice(-MAX_FILE_NAME_WORDS), "response"].join("-");
  createElement("a", { href, download: `${stem}.json` }).click();
}

/**
 * Return a warning that lists the rounds without a pick, as a list of zero or one elements.
 * @param {ResponseStore} store
 */
function createUnansweredWarning(store) {
  const roundNumbers = store.answers.flatMap(({ pick }, index) => (pick === null ? [index + 1] : []));
  if (roundNumbers.length === 0) return [];
  const message = `You have not picked a panel in round ${roundNumbers.join(", ")}.`;
  return [createElement("p", { class: "ppc-warning" }, message)];
}

/**
 * Return the elements of a graded sheet's final page.
 * @param {ResponseStore} store
 */
export function createSubmissionPage(store) {
  const nameInput = createElement("input", { type: "text", maxlength: "100", autocomplete: "name" });
  const downloadButton = createElement("button", { type: "button", class: "ppc-primary" }, "Save my response");
  const codeBlock = new CodeBlock("Or paste this code where your teacher asks for it:");
  const namePrompt = createElement("p", { class: "ppc-muted" });
  const applyName = () => {
    store.student = nameInput.value;
    store.saveProgress();
    const hasName = nameInput.value.trim() !== "";
    downloadButton.disabled = !hasName;
    setText(namePrompt, hasName ? "" : "Type your name to get your response.");
    codeBlock.setCode(hasName ? encodeResponseCode(serializeResponse(store)) : "");
  };
  nameInput.value = store.student;
  nameInput.readOnly = store.sheet.student !== "";
  nameInput.addEventListener("input", applyName);
  downloadButton.addEventListener("click", () => downloadResponse(store));
  applyName();
  return [
    createElement("p", { class: "ppc-heading" }, "Hand it in"),
    ...createUnansweredWarning(store),
    createElement("label", { class: "ppc-field" }, "Your name", nameInput),
    createElement("p", {}, downloadButton),
    namePrompt,
    codeBlock.node,
  ];
}
