import assert from "node:assert/strict";
import { test } from "node:test";
import { load } from "./support.js";

const { edited, isUnsaved, newRecording, spareTabs, stepped } = await load("state/recording.js");

const ANALYSIS = { audio: { start: 0, duration: 20 }, results: [{ model: "tcn", segments: [], totals: { music: 0 } }] };
const opened = (id, kind) => newRecording(id, { kind }, ANALYSIS, []);
const tuned = (recording, value, gesture) => ({ ...recording, ...edited(recording, { thresholds: { "tcn/music": value } }, gesture) });

test("one gesture is one step to undo, after which nothing is unsaved", () => {
  const dragged = tuned(tuned(opened("a", "item"), 0.7, "drag"), 0.8, "drag");
  assert.ok(isUnsaved(dragged));
  assert.ok(!isUnsaved({ ...dragged, ...stepped(dragged, "past", "future") }));
});

test("of many tabs, only the oldest that hold nothing of the user's are spare", () => {
  const recordings = [
    opened("file", "file"), { ...opened("with a copy", "item"), copy: {} }, tuned(opened("edited", "archive"), 0.7), opened("shown", "item"),
    ...Array.from({ length: 10 }, (_, index) => opened(`plain ${index}`, "archive")),
  ];
  assert.deepEqual(spareTabs(Object.fromEntries(recordings.map((r) => [r.id, r])), "shown"), ["plain 0", "plain 1"]);
});
