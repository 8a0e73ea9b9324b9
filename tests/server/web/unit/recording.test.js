import assert from "node:assert/strict";
import { test } from "node:test";
import { load } from "./support.js";

const { edited, isUnsaved, newRecording, safetyOf, spareTabs, stepped, withModel, withThreshold } = await load("state/recording.js");

const ANALYSIS = { audio: { start: 0, duration: 20 }, results: [{ model: "tcn", segments: [], totals: { music: 0 } }] };
const opened = (id, kind) => newRecording(id, { kind }, ANALYSIS, [{ name: "tcn", rules: { music: { threshold: 0.5 } } }]);
const after = (recording, changes) => ({ ...recording, ...edited(recording, changes) });
const tuned = (recording, value, gesture) => ({ ...recording, ...edited(recording, { thresholds: { "tcn/music": value } }, gesture) });

test("one gesture is one step to undo, after which nothing is unsaved", () => {
  const dragged = tuned(tuned(opened("a", "item"), 0.7, "drag"), 0.8, "drag");
  assert.ok(isUnsaved(dragged));
  assert.ok(!isUnsaved({ ...dragged, ...stepped(dragged, "past", "future") }));
});

test("a stored recording's threshold is a preview until it is kept, and a file's counts at once", () => {
  const moved = (kind) => after(opened("a", kind), withThreshold(opened("a", kind), "music", 0.9));
  assert.equal(safetyOf(moved("file")), "Corrections not downloaded");
  const recording = opened("a", "archive");
  const preview = after(recording, withThreshold(recording, "music", 0.9));
  assert.equal(safetyOf(preview), "Preview, not saved");
  assert.equal(safetyOf(after(preview, { settled: null })), "Saving…");
  assert.equal(safetyOf(after(preview, withThreshold(preview, "music", 0.5))), null);
});

test("another model is saved for an item, but only previewed for one that is in the archive", () => {
  const item = opened("a", "item");
  assert.ok(isUnsaved(after(item, withModel(item, "svm"))));
  const kept = { ...item, origin: { kind: "item", archived: true } };
  assert.ok(!isUnsaved(after(kept, withModel(kept, "svm"))));
});

test("of many tabs, only the oldest that hold nothing of the user's are spare", () => {
  const recordings = [
    opened("file", "file"), { ...opened("with a copy", "item"), copy: {} }, tuned(opened("edited", "archive"), 0.7), opened("shown", "item"),
    ...Array.from({ length: 10 }, (_, index) => opened(`plain ${index}`, "archive")),
  ];
  assert.deepEqual(spareTabs(Object.fromEntries(recordings.map((r) => [r.id, r])), "shown"), ["plain 0", "plain 1"]);
});
