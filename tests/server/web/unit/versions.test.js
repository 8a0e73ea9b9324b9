import assert from "node:assert/strict";
import { test } from "node:test";
import { load, pairs } from "./support.js";

const { edited, isUnsaved, laneOf, newRecording, plainEdits } = await load("state/recording.js");
const { asStored, digestOf, draftOf, draftOfChanges, editsFor, refreshed, resumed, versionOf } = await load("state/versions.js");

const music = (...spans) => spans.map(([start, end]) => ({ label: "music", start, end, confidence: 1 }));
const result = (segments) => ({ model: "tcn", segments, totals: { music: 0 } });
const shown = (recording) => pairs(laneOf(recording, "music"));

let opens = 0;
/** As the server has it: `own` is what the model found, and `saved` the corrections. */
function stored({ own = music([10, 18]), saved = null, peaks = [1] } = {}) {
  const analysis = { audio: { start: 0, duration: 30 }, peaks: { values: peaks }, results: [result(own)] };
  return asStored(newRecording("a", { kind: "archive" }, analysis, []), `etag ${++opens}`, saved && result(saved), `key ${opens}`);
}
const changed = (recording, segments) => ({ ...recording, ...edited(recording, editsFor(recording, { model: "tcn", segments })) });
const reverted = (recording) => ({ ...recording, ...edited(recording, plainEdits(recording)) });

test("two moves of one segment are a question, and the user's own version stays whole", () => {
  const met = refreshed(changed(stored(), music([13, 21])), stored({ saved: music([7, 15]) }));
  assert.deepEqual([met.conflict, shown(met)], [["music"], [[13, 21]]]);
  assert.deepEqual(resumed(stored({ saved: music([7, 15]) }), draftOf(met)).conflict, ["music"]);
});

test("a save whose reply was lost is no conflict, and what was undone since is due to be saved", () => {
  const before = stored();
  const sent = [digestOf(versionOf(changed(before, music([1, 2]))))];
  const met = refreshed({ ...before, stored: { ...before.stored, sent } }, stored({ saved: music([1, 2]) }));
  assert.deepEqual([met.conflict, isUnsaved(met), shown(met)], [null, true, [[10, 18]]]);
});

test("someone else's save replaces a recording with nothing unsaved, and Undo cannot overwrite it", () => {
  const mine = changed(stored(), music([10, 18]));
  const met = refreshed({ ...mine, kept: mine.edits }, stored({ saved: music([1, 2]) }));
  assert.deepEqual([met.past, isUnsaved(met), shown(met)], [[], false, [[1, 2]]]);
});

test("Revert after a new analysis means the new model's segments, and on new sound it is asked about", () => {
  const [saved, own] = [music([1, 2]), music([20, 25])];
  const sameSound = refreshed(reverted(stored({ saved })), stored({ saved, own }));
  const newSound = refreshed(reverted(stored({ saved })), stored({ saved, own, peaks: [2] }));
  assert.deepEqual([sameSound.conflict, shown(sameSound)], [null, [[20, 25]]]);
  assert.deepEqual([newSound.conflict, shown(newSound)], [["music"], [[20, 25]]]);
});

test("corrections to other sound are set aside under their own key", () => {
  const mine = changed(stored(), music([1, 2]));
  const met = refreshed(mine, stored({ peaks: [2] }));
  assert.deepEqual([isUnsaved(met), shown(met)], [false, [[10, 18]]]);
  assert.equal(met.stranded[0].key, mine.draftKey);
  assert.notEqual(met.draftKey, mine.draftKey);
});

test("changes from release 0.2 are applied where they fit, and asked about where they do not", () => {
  const changes = { music: { added: music([18, 21]), removed: music([10, 13]) } };
  const taken = (recording) => resumed(recording, draftOfChanges(recording, changes));
  assert.deepEqual([taken(stored()).conflict, shown(taken(stored()))], [null, [[13, 21]]]);
  assert.deepEqual(taken(stored({ saved: music([12, 20]) })).conflict, ["music"]);
  assert.ok(!isUnsaved(taken(stored({ saved: music([13, 21]) }))));
});

test("a label may be named as anything that every object has", () => {
  const segments = ["constructor", "__proto__"].map((label, start) => ({ label, start, end: 5, confidence: 1 }));
  assert.deepEqual(versionOf(changed(stored(), segments)).segments, segments);
});
