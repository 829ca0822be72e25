// The request queue between a view and its host.

import { createUniqueId } from "./dom.js";

/** @import { Action, ActionValue, Host, HostMessage, Reply } from "./protocol.js" */
/** @import { View } from "./view.js" */

const ACKNOWLEDGMENT_TIMEOUT_MS = 4_000;
const REPLY_TIMEOUT_MS = 60_000;

/** These are sent after every queued user action. @type {Action[]} */
const BACKGROUND_ACTIONS = ["prefetch", "update_static_output"];
/** A new request replaces every queued request of the same action. @type {Action[]} */
const SLIDER_ACTIONS = ["replications", "test_replications"];
/** A new request replaces the last queued user action, if that is the same action. @type {Action[]} */
const COALESCED_ACTIONS = ["view", "form", "pick", "draw_each", "select", "get_state", "get_tests"];

/** @param {Action} action */
function isBackgroundAction(action) {
  return BACKGROUND_ACTIONS.includes(action);
}

/** Sends one request at a time and merges the queued ones, so that dragging a slider creates no backlog. */
export class Channel {
  /** @type {{action: Action, value?: ActionValue}[]} */
  #queue = [];
  /**
   * The action of each sent request that has no reply, by id. Requests that timed out remain, since a busy kernel
   * replies later.
   * @type {Map<string, Action>}
   */
  #pendingActions = new Map();
  /** The id of the request that blocks the queue. @type {string | null} */
  #activeId = null;
  /** Serializes the view's asynchronous handling of replies. */
  #replyChain = Promise.resolve();
  #timeoutId = 0;
  #isClosed = false;
  #host;
  #view;

  /**
   * @param {Host} host
   * @param {View} view Receives the replies and notifications.
   */
  constructor(host, view) {
    this.#host = host;
    this.#view = view;
    host.addListener((message, buffers) => this.#receiveMessage(message, buffers));
  }

  /**
   * Queue a request, and drop the queued requests that it supersedes.
   * @param {Action} action
   * @param {ActionValue} [value]
   */
  enqueueRequest(action, value) {
    const isBackground = isBackgroundAction(action);
    const replacesSameAction = isBackground || SLIDER_ACTIONS.includes(action);
    const retained = this.#queue.filter((request) => !(replacesSameAction && request.action === action));
    const background = retained.filter((request) => isBackgroundAction(request.action));
    const foreground = retained.filter((request) => !isBackgroundAction(request.action));
    if (COALESCED_ACTIONS.includes(action) && foreground.at(-1)?.action === action) foreground.pop();
    if (isBackground) background.push({ action, value });
    else foreground.push({ action, value });
    this.#queue = [...foreground, ...background];
    this.#sendNextRequest();
  }

  /**
   * Whether a request for `action` is queued and not yet sent.
   * @param {Action} action
   */
  isQueued(action) {
    return this.#queue.some((request) => request.action === action);
  }

  close() {
    this.#isClosed = true;
    clearTimeout(this.#timeoutId);
  }

  #sendNextRequest() {
    if (this.#activeId !== null || this.#isClosed) return;
    const request = this.#queue.shift();
    if (!request) return;
    const id = createUniqueId();
    this.#activeId = id;
    this.#pendingActions.set(id, request.action);
    this.#startTimeout(ACKNOWLEDGMENT_TIMEOUT_MS);
    // The late reply to a request that timed out may make the view evict images that are cached now.
    const hasTimedOutRequest = this.#pendingActions.size > 1;
    const cachedImageNames = hasTimedOutRequest ? [] : this.#view.getCachedImageNames();
    try {
      this.#host.send({ id, ...request, cachedImageNames });
    } catch {
      this.#startTimeout(0); // the connection is closed
    }
  }

  /**
   * Restart the active request's timeout. On expiry the view is notified and the next request is sent.
   * @param {number} timeoutMs
   */
  #startTimeout(timeoutMs) {
    clearTimeout(this.#timeoutId);
    this.#timeoutId = setTimeout(() => {
      this.#activeId = null;
      this.#view.onResponsivenessChange(false);
      this.#sendNextRequest();
    }, timeoutMs);
  }

  /**
   * @param {HostMessage} message
   * @param {DataView[]} buffers
   */
  #receiveMessage(message, buffers) {
    if (this.#isClosed) return;
    this.#view.onResponsivenessChange(true);
    if (message.kind === "changed") return this.#view.onHostChange(message.revision);
    const action = this.#pendingActions.get(message.id);
    if (!action) return; // the request came from another view of the same widget
    if (message.kind === "acknowledgment") {
      if (message.id === this.#activeId) this.#startTimeout(REPLY_TIMEOUT_MS);
      return;
    }
    if (message.id === this.#activeId) clearTimeout(this.#timeoutId);
    this.#replyChain = this.#replyChain.then(() => this.#handleReply(message, buffers, action));
  }

  /**
   * @param {Reply} reply
   * @param {DataView[]} buffers
   * @param {Action} action The action of the request that `reply` answers.
   */
  async #handleReply(reply, buffers, action) {
    await this.#view.onReply(reply, buffers, action).catch((error) => this.#view.showError(String(error)));
    // The host replies in order, so an earlier request that is still pending never gets a reply.
    const pendingIds = [...this.#pendingActions.keys()];
    for (const id of pendingIds.slice(0, pendingIds.indexOf(reply.id) + 1)) this.#pendingActions.delete(id);
    if (reply.id === this.#activeId) this.#activeId = null;
    const outstandingActions = [...this.#pendingActions.values(), ...this.#queue.map((request) => request.action)];
    if (outstandingActions.every(isBackgroundAction)) this.#view.onIdle();
    this.#sendNextRequest();
  }
}
