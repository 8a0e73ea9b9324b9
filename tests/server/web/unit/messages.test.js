import assert from "node:assert/strict";
import { test } from "node:test";
import { load } from "./support.js";

const { keyIn } = await load("state/key.js");
const { cutWarnings, inPlainWords, leftOutOfZip, microphoneProblem, progressOf } = await load("state/messages.js");

test("a missing batch is explained without a route", () => {
  const problem = { code: "not_found", detail: "There is no such batch. GET /v1/batches lists yours." };
  assert.match(inPlainWords(problem, "v1/batches/1/items/0"), /^This batch is not on the server[^/]*$/);
});

test("a remedy for programmers gives way to one for the page, and the cause stays", () => {
  const detail = "The file is over 2 MB. Compress or split it, or raise EARMARK_MAX_UPLOAD_MB.";
  assert.equal(inPlainWords({ code: "too_large", detail }),
    "The file is over 2 MB. Send less at a time, or ask whoever runs this service for a higher limit.");
});

for (const [code, detail, plain] of [
  ["not_found", "This batch has no item 7. Items count from 0.", /^This batch has no such item/],
  ["invalid_option", "timecode='1:2' is not valid. Write it as 01:00:00:00.", /^“1:2” is not valid. Write it as 01:00:00:00.$/],
  ["invalid_option", "min=':5' is not valid. Give a label: applause:10 or music:30%.", /^“:5” is not valid. Change what you chose/],
  ["invalid_option", "There is no label 'dog'. Choose from speech, and repeat the option to give several.", /Choose from speech.$/],
  ["nothing_matches", "There is no applause, so nothing was written.", /Choose another label/],
]) {
  test(`“${detail}” is put in the page's words`, () => assert.match(inPlainWords({ code, detail }, "v1/batches/1/items/7"), plain));
}

test("a message that anyone can act on stays as it is", () => {
  const detail = "a --b.wav is not an audio file. Send the recording itself.";
  assert.equal(inPlainWords({ code: "not_audio", detail }), detail);
});

test("progress is the upload's share, then the server's, or else the time that it has reached", () => {
  const working = (position) => progressOf({ share: 1, seconds: 63, position });
  assert.deepEqual(progressOf({ share: 0.257, seconds: 3, position: null }), { share: 0.257, text: "25%" });
  assert.deepEqual(working({ progress: 0.5, reached: 3600 }), { share: 0.5, text: "50% · 1 min 3 s so far" });
  assert.deepEqual(working({ progress: null, reached: 3728.4 }), { share: null, text: "reached 1:02:08 · 1 min 3 s so far" });
  assert.deepEqual(working(null), { share: null, text: "1 min 3 s so far" });
});

test("a cut tells each warning that its recording does not show, even an unknown one", () => {
  const [first, second, ...rest] = cutWarnings(["other_tracks", "video_left_out", "new_kind"], [{ code: "other_tracks" }]);
  assert.match(first, /not its picture/);
  assert.match(second, /“new kind”/);
  assert.deepEqual(rest, []);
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
