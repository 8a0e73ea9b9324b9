import assert from "node:assert/strict";
import { test } from "node:test";
import { load } from "./support.js";

const { keyIn } = await load("state/key.js");
const { inPlainWords, leftOutOfZip, microphoneProblem } = await load("state/messages.js");

test("a missing batch is explained without a route", () => {
  const problem = { code: "not_found", detail: "There is no such batch. GET /v1/batches lists yours." };
  assert.match(inPlainWords(problem, "v1/batches/1/items/0"), /^This batch is not on the server[^/]*$/);
});

test("a remedy for programmers gives way to one for the page, and the cause stays", () => {
  const detail = "The file is over 2 MB. Compress or split it, or raise EARMARK_MAX_UPLOAD_MB.";
  assert.equal(inPlainWords({ code: "too_large", detail }),
    "The file is over 2 MB. Send less at a time, or ask whoever runs this service for a higher limit.");
});

test("a message that anyone can act on stays as it is", () => {
  const detail = "a --b.wav is not an audio file. Send the recording itself.";
  assert.equal(inPlainWords({ code: "not_audio", detail }), detail);
});

test("a ZIP says what it lacks, and nothing if it is whole", () => {
  assert.equal(leftOutOfZip({ done: 10, failed: 1 }, 10), null);
  assert.match(leftOutOfZip({ done: 10 }, 2), /^The ZIP lacks 8 of 10 results/);
  assert.equal(leftOutOfZip({ done: 2, queued: 1, running: 1 }, 3), "The ZIP lacks 1 file that had not been analysed yet.");
});

for (const [name, cause] of Object.entries({ NotFoundError: /No microphone/, NotReadableError: /busy/, AbortError: /busy/, Odd: /why/ })) {
  test(`a microphone's ${name} is not blamed on the permission`, () => {
    assert.match(microphoneProblem({ name, message: "why" }), cause);
    assert.doesNotMatch(microphoneProblem({ name, message: "why" }), /Allow/);
  });
}

for (const pasted of ["s3cret/=", " s3cret/=\n", "Bearer s3cret/=", "authorization: bearer  s3cret/=", "X-API-Key: s3cret/="]) {
  test(`${JSON.stringify(pasted)} holds the key`, () => assert.equal(keyIn(pasted), "s3cret/="));
}

test("a key may begin like a header's word, but has no spaces or accents", () => {
  assert.deepEqual(["Bearer1", "two words", "clé"].map(keyIn), ["Bearer1", null, null]);
});
