// The entry point of a saved exercise page. Its host replies from the JSON embedded in the file.

import { ExerciseView } from "./exercise.js";

/** @import { Host, HostMessage, HostRequest, Reply, Sheet, Solution } from "./protocol.js" */

/** `solutions` is null in a graded file. @type {{sheet: Sheet, solutions: Solution[] | null}} */
const pageData = JSON.parse(document.getElementById("ppc-data")?.textContent ?? "");

/**
 * @param {HostRequest} request
 * @returns {Reply}
 */
function createPageReply({ id, action, value }) {
  if (action === "reveal" && pageData.solutions) {
    const roundIndex = Number(value);
    const revealedRound = { roundIndex, solution: pageData.solutions[roundIndex] };
    return { kind: "reply", id, imageNames: [], revealedRound };
  }
  return { kind: "reply", id, imageNames: [], sheet: pageData.sheet };
}

/** @returns {Host} */
function createPageHost() {
  /** @type {((message: HostMessage, buffers: DataView[]) => void)[]} */
  const listeners = [];
  return {
    addListener: (listener) => listeners.push(listener),
    send(request) {
      const reply = createPageReply(request);
      queueMicrotask(() => listeners.forEach((listener) => listener(reply, [])));
    },
  };
}

document.body.className = "ppc-page";
document.body.append(new ExerciseView(createPageHost(), () => {}).node);
