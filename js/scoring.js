// Scoring of practice rounds. It runs in the browser, since a saved page has no kernel.

/** @import { Solution } from "./protocol.js" */
/** @import { Answer, ResponseStore } from "./response-store.js" */

/**
 * @typedef {object} PracticeScore
 * @property {number} correctCount
 * @property {number} scoredCount The count of revealed rounds that have data and are scored.
 * @property {number} expectedCorrectCount The mean of `correctCount` under uniform guessing.
 * @property {number} pValue The probability that guessing gets at least `correctCount` right.
 */

/** @param {number[]} values */
function computeSum(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

/**
 * Return the Poisson binomial distribution: element k is the probability of k successes.
 * @param {number[]} successProbabilities One for each independent trial.
 */
function computeSuccessDistribution(successProbabilities) {
  let distribution = [1];
  for (const probability of successProbabilities) {
    const previous = distribution;
    distribution = [...previous, 0].map((mass, k) => mass * (1 - probability) + (previous[k - 1] ?? 0) * probability);
  }
  return distribution;
}

/**
 * @param {ResponseStore} store
 * @returns {PracticeScore}
 */
export function computeScore(store) {
  /** @type {number[]} */
  const guessProbabilities = [];
  let correctCount = 0;
  store.answers.forEach(({ pick, fewest: minPanelCount }, roundIndex) => {
    const solution = store.getSolution(roundIndex);
    if (!solution?.position || solution.unscored) return;
    guessProbabilities.push(1 / minPanelCount);
    if (pick === solution.position) correctCount += 1;
  });
  return {
    correctCount,
    scoredCount: guessProbabilities.length,
    expectedCorrectCount: computeSum(guessProbabilities),
    pValue: computeSum(computeSuccessDistribution(guessProbabilities).slice(correctCount)),
  };
}

/**
 * Return the sentence that follows a reveal.
 * @param {Answer} answer
 * @param {Solution} solution
 * @param {number | null} dataPosition The data's position among the visible panels; null if there are no data.
 */
export function formatVerdict({ pick, fewest: minPanelCount }, { position, unscored }, dataPosition) {
  if (dataPosition === null) return "There were no data.";
  const note = unscored ? ` Not scored: ${unscored}.` : "";
  if (pick !== position) return `The data are panel ${dataPosition}.${note}`;
  if (unscored) return `You found the data.${note}`;
  return `You found the data, which a guess does 1 time in ${minPanelCount}.`;
}
