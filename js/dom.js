// Small builders. All words go in as text, never as HTML.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} [attributes]
 * @param {...(Node | string)} children
 */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/**
 * Leaves equal text alone, so that a screen reader does not repeat it.
 * @param {HTMLElement} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * @param {HTMLElement} node
 * @param {string[]} sentences
 */
export function setParagraphs(node, sentences) {
  if (node.textContent !== sentences.join("")) {
    node.replaceChildren(...sentences.map((sentence) => element("p", {}, sentence)));
  }
  node.hidden = sentences.length === 0;
}

export function uniqueName() {
  return Math.random().toString(36).slice(2);
}

/** A slider over a list of numbers, with its label and its value. */
export class Slider {
  /** @type {number[]} */
  #stops = [];
  #input = element("input", { type: "range" });
  #value = element("span", { class: "ppc-value", "aria-hidden": "true" });

  /**
   * @param {string} label
   * @param {(value: number) => void} onMove
   */
  constructor(label, onMove) {
    this.node = element("label", { class: "ppc-slider" }, element("span", {}, label), this.#input, this.#value);
    this.#input.addEventListener("input", () => {
      const value = this.#stops[this.#input.valueAsNumber - 1];
      this.#label(value);
      onMove(value);
    });
  }

  /**
   * @param {number[]} stops
   * @param {number} value
   */
  set(stops, value) {
    this.#stops = stops;
    Object.assign(this.#input, { min: "1", max: String(stops.length), value: String(stops.indexOf(value) + 1) });
    this.#label(value);
  }

  /** @param {number} value */
  #label(value) {
    const text = value.toLocaleString("en");
    this.#value.textContent = text;
    this.#input.setAttribute("aria-valuetext", text);
    const share = this.#stops.indexOf(value) / Math.max(1, this.#stops.length - 1);
    this.#input.style.setProperty("--ppc-filled", `${100 * share}%`);
  }
}

/** Statements to take away, with a button that copies them. */
export class Copyable {
  #text = element("pre", { class: "ppc-statements" });

  /** @param {string} lead */
  constructor(lead) {
    const button = element("button", { type: "button" }, "Copy");
    this.node = element("div", {}, element("p", { class: "ppc-muted" }, lead), this.#text, button);
    button.addEventListener("click", () => {
      getSelection()?.selectAllChildren(this.#text);
      navigator.clipboard?.writeText(this.#text.textContent ?? "").catch(() => {}); // it stays selected
    });
  }

  /** @param {string} text */
  set(text) {
    setText(this.#text, text);
    this.node.hidden = !text;
  }
}
