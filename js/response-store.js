// A student's answers to one sheet, persisted in localStorage and shared between tabs.

/** @import { Sheet, Solution } from "./protocol.js" */

// Students' browsers hold these two types as JSON, so their field names must not change.

/**
 * @typedef {object} Answer
 * @property {number | null} pick One-based, among all of the round's panels.
 * @property {string} reason
 * @property {number} replications The slider's value.
 * @property {number} fewest The minimum count of visible panels before the reveal.
 * @property {boolean} revealed
 */

/**
 * @typedef {object} StoredProgress
 * @property {string} student
 * @property {number} at The page index.
 * @property {Answer[]} answers
 */

/**
 * Three-way merge: the fields of `local` that differ from `base` replace those of `stored`.
 * @template {object} T
 * @param {T} stored
 * @param {T} base
 * @param {T} local
 * @returns {T}
 */
function mergeFields(stored, base, local) {
  const changes = Object.entries(local).filter(([field, value]) => value !== base[/** @type {keyof T} */ (field)]);
  return { ...stored, ...Object.fromEntries(changes) };
}

/**
 * @param {Sheet} sheet
 * @returns {StoredProgress}
 */
function createInitialProgress(sheet) {
  const answers = sheet.rounds.map(({ panels, slider }) => {
    const replications = slider?.replications ?? panels.length - 1;
    return { pick: null, reason: "", replications, fewest: replications + 1, revealed: false };
  });
  return { student: sheet.student, at: 0, answers };
}

export class ResponseStore {
  /** False if the browser denies access to localStorage. */
  isPersistent = true;
  student;
  /** The index of the visible round. The final page has the index `sheet.rounds.length`. */
  pageIndex = 0;
  /** @type {Answer[]} */
  answers;
  /**
   * By round index. They are never persisted, since the teacher may correct an explanation.
   * @type {Map<number, Solution>}
   */
  solutions = new Map();
  storageKey;
  sheet;
  /** This tab's state at the last `saveProgress`. @type {StoredProgress} */
  #base;

  /** @param {Sheet} sheet */
  constructor(sheet) {
    this.sheet = sheet;
    this.storageKey = `ppc_widgets ${sheet.id}`;
    this.#base = createInitialProgress(sheet);
    try {
      this.#base = this.#loadProgress();
    } catch {
      this.isPersistent = false;
    }
    const progress = structuredClone(this.#base);
    this.student = progress.student;
    this.pageIndex = progress.at;
    this.answers = progress.answers;
  }

  /** @returns {StoredProgress} */
  #loadProgress() {
    return JSON.parse(localStorage.getItem(this.storageKey) ?? "null") ?? createInitialProgress(this.sheet);
  }

  /** Store only the fields that this tab changed, and adopt the answers that other tabs stored. */
  saveProgress() {
    const base = this.#base;
    try {
      const stored = this.#loadProgress();
      const answers = this.answers.map((answer, index) =>
        mergeFields(stored.answers[index], base.answers[index], answer),
      );
      const local = { student: this.student, at: this.pageIndex, answers };
      const merged = { ...mergeFields(stored, base, local), answers };
      const json = JSON.stringify(merged);
      if (json !== JSON.stringify(stored)) localStorage.setItem(this.storageKey, json);
      this.student = merged.student;
      this.answers = answers;
      this.#base = structuredClone({ ...merged, at: this.pageIndex });
    } catch {
      this.isPersistent = false;
    }
  }

  deleteProgress() {
    if (this.isPersistent) localStorage.removeItem(this.storageKey);
  }

  /**
   * Return the solution of a round, or null until it is revealed.
   * @param {number} roundIndex
   */
  getSolution(roundIndex) {
    if (!this.answers[roundIndex].revealed) return null;
    return this.solutions.get(roundIndex) ?? null;
  }
}
