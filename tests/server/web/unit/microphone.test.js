import assert from "node:assert/strict";
import { test } from "node:test";
import { load } from "./support.js";

const { conclusion, describeSegment, isBehind, isMuted, NEW_MICROPHONE, withEvent, withSamples } = await load("state/microphone.js");

const RATE = 100;
const MUSIC = { type: "open", label: "music", start: 0 };
const after = (seconds, events, level = 0.1) => events.reduce(
  withEvent, withSamples({ ...NEW_MICROPHONE, phase: "listening" }, new Float32Array(seconds * RATE).fill(level), RATE),
);
const logOf = (microphone) => microphone.log.map((segment) => describeSegment(microphone, segment));

test("a segment lasts until now only while the server keeps up", () => {
  const beat = { type: "heartbeat", duration: 3 };
  assert.deepEqual(logOf(after(4, [MUSIC, beat])), ["music, 0:00.0 to now"]);
  assert.ok(isBehind(after(117, [MUSIC, beat])));
  assert.deepEqual(logOf(after(117, [MUSIC, beat])), ["music, from 0:00.0, with no known end"]);
});

test("only the server ends a segment", () => {
  assert.deepEqual(logOf({ ...after(2, [MUSIC]), phase: "stopped" }), ["music, from 0:00.0, with no known end"]);
  assert.deepEqual(logOf(after(9, [MUSIC, { ...MUSIC, type: "close", end: 5 }])), ["music, 0:00.0 to 0:05.0"]);
});

test("that nothing was heard is said only of sound that the server heard to its end", () => {
  assert.equal(conclusion(after(9, [{ type: "end", duration: 8.9 }])), "Nothing was heard in 0:08.9.");
  assert.match(conclusion(after(117, [{ type: "heartbeat", duration: 3 }])), /^The service last answered at 0:03.0 of 1:57.0/);
  assert.match(conclusion(after(117, [])), /^None of the sound/);
});

test("digital silence is a muted microphone, and a quiet room is not", () => {
  assert.deepEqual([0, 0.001].map((level) => isMuted(after(3, [], level))), [true, false]);
});
