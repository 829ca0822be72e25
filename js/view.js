// The base class of the lineup, network and exercise views.

import { Channel } from "./channel.js";
import { createElement, setText } from "./dom.js";

/** @import { Action, Host, Reply, SendRequest } from "./protocol.js" */

const TIMEOUT_MESSAGE =
  "The kernel is not answering. It may be busy; if it was restarted or shut down, run the cell again.";

/**
 * A body, a warning and an error above it, and a channel to the host. The channel calls the `on…` methods and
 * `getCachedImageNames`, which subclasses override.
 *
 * The root node has the attribute `data-render-count` exactly when no user action is outstanding. Tests and benchmarks
 * wait for it.
 */
export class View {
  body = createElement("fieldset", { class: "ppc-body", hidden: "" });
  #warning = createElement("div", { class: "ppc-warning", role: "alert", hidden: "" });
  #error = createElement("div", { class: "ppc-error", role: "alert", hidden: "" });
  #renderCount = 0;
  /** Whether the error arose since the view was last idle. Replies to requests queued behind it leave it visible. */
  #isErrorRecent = false;
  #onFirstShow;

  /**
   * @param {Host} host
   * @param {string} className The CSS class of this kind of view.
   * @param {() => void} onFirstShow Called once, when the body first becomes visible.
   */
  constructor(host, className, onFirstShow) {
    this.#onFirstShow = onFirstShow;
    this.node = createElement("div", { class: `ppc-view ${className}` }, this.#warning, this.#error, this.body);
    this.channel = new Channel(host, this);
  }

  /** Whether no user action is outstanding. */
  get isIdle() {
    return "renderCount" in this.node.dataset;
  }

  /** Send a user action. The view is not idle until the reply is rendered. @type {SendRequest} */
  sendRequest = (action, value) => {
    delete this.node.dataset.renderCount;
    this.channel.enqueueRequest(action, value);
  };

  /** Show the body after a successful reply, and hide the error of an earlier interaction. */
  showBody() {
    if (this.body.hidden) this.#onFirstShow();
    this.body.hidden = false;
    if (!this.#isErrorRecent) this.#error.hidden = true;
  }

  /** @param {string} message An empty string hides the warning. */
  setWarning(message) {
    setText(this.#warning, message);
    this.#warning.hidden = !message;
  }

  /** @param {string} message */
  showError(message) {
    setText(this.#error, message);
    this.#error.hidden = false;
    this.#isErrorRecent = true;
    this.#error.scrollIntoView({ block: "nearest" });
  }

  /**
   * Disable the controls and show `message`. The content stays visible.
   * @param {string} message
   */
  disconnect(message) {
    this.channel.close();
    this.body.disabled = true;
    this.setWarning(message);
  }

  remove() {
    this.channel.close();
    this.node.remove();
  }

  /** @returns {string[]} The names of the images that the host need not send. */
  getCachedImageNames() {
    return [];
  }

  /**
   * Render the reply to a request for `action`.
   * @type {(reply: Reply, buffers: DataView[], action: Action) => Promise<void>}
   */
  async onReply() {}

  /** The host's state changed without a request from this view. @type {(revision: number) => void} */
  onHostChange() {}

  /** @param {boolean} isResponsive False after a request times out; true after any message. */
  onResponsivenessChange(isResponsive) {
    this.setWarning(isResponsive ? "" : TIMEOUT_MESSAGE);
  }

  /** Every user action has been answered. */
  onIdle() {
    this.#isErrorRecent = false;
    if (this.isIdle) return;
    this.#renderCount += 1;
    this.node.dataset.renderCount = String(this.#renderCount);
  }
}
