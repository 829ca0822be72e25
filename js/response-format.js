// Serialization of a response, in format version 1. ppc_widgets/teaching/responses.py parses it.

/** @import { ResponseStore } from "./response-store.js" */

const ADLER_MODULUS = 65521;

/**
 * Return the response as JSON. `student` is the first field, so that a truncated response can still be attributed.
 * @param {ResponseStore} store
 */
export function serializeResponse(store) {
  return JSON.stringify({
    student: store.student.trim(),
    format: "ppc_widgets response",
    version: 1,
    sheet: store.sheet.id,
    finished: new Date().toISOString(),
    answers: store.answers.map(({ pick, reason }) => ({ pick, reason })),
  });
}

/** @param {Uint8Array} bytes */
function computeAdler32(bytes) {
  let low = 1;
  let high = 0;
  for (const byte of bytes) {
    low = (low + byte) % ADLER_MODULUS;
    high = (high + low) % ADLER_MODULUS;
  }
  return high * 65536 + low;
}

/**
 * Return "PPC1.", `json` in unpadded URL-safe base 64, a dot, and the Adler-32 checksum in hexadecimal.
 * @param {string} json
 */
export function encodeResponseCode(json) {
  const bytes = new TextEncoder().encode(json);
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  const body = base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  const checksum = computeAdler32(bytes).toString(16).padStart(8, "0");
  return `PPC1.${body}.${checksum}`;
}
