import assert from "node:assert/strict";
import { test } from "node:test";
import { load, pairs } from "./support.js";

const { edited, isUnsaved, labelsOf, laneOf, newRecording, plainEdits } = await load("state/recording.js");
const { labelOption, withLanesFor, withStoredSounds } = await load("state/sounds.js");
const { asStored, bodyOf, draftOf, editsFor, refreshed, resumed, versionOf } = await load("state/versions.js");

const segment = (label, start, end) => ({ label, start, end, confidence: 1 });
const [MUSIC, DOG] = [segment("music", 10, 18), segment("dog", 3, 4)];

/** As the server has it. `saved` are the corrections, with their `totals`. */
function stored(saved = null) {
  const analysis = { audio: { start: 0, duration: 30 }, results: [{ model: "tcn", segments: [MUSIC], totals: { music: 8 } }] };
  const plain = withStoredSounds(newRecording("a", { kind: "archive" }, analysis, []), ["dog", "horn"], { model: "tcn", segments: [MUSIC, DOG] });
  return asStored(plain, "etag", saved && { model: "tcn", ...saved }, "key");
}
const withDogs = (recording) => ({ ...recording, ...withLanesFor(recording, ["dog", "no sound"]) });
const changed = (recording, version) => ({ ...recording, ...edited(recording, editsFor(recording, { model: "tcn", ...version })) });
const WITHOUT_DOGS = { segments: [MUSIC], totals: { music: 8, dog: 0 } };

test("the usual labels are asked for only beside a sound that the models have", () => {
  const models = [{ labels: ["music"], sound_rules: { dog: {}, horn: {} } }, { labels: ["music"], sound_rules: {} }];
  assert.deepEqual([labelOption(models, ["dog", "cat"]), labelOption(models, ["cat"])], [["music", "dog"], []]);
});

test("a lane for a stored sound shows the model's segments, and is no change", () => {
  const shown = withDogs(stored());
  assert.deepEqual([labelsOf(shown), pairs(laneOf(shown, "dog"))], [["music", "dog"], [[3, 4]]]);
  assert.deepEqual([isUnsaved(shown), versionOf(shown)], [false, versionOf(stored())]);
});

test("a draft that does not mention a sound leaves its lane alone", () => {
  const draft = draftOf(changed(stored(), { segments: [] }));
  assert.deepEqual(pairs(laneOf(resumed(withDogs(stored()), draft), "dog")), [[3, 4]]);
});

test("an emptied sound is a change that a save, a draft and a conflict all name", () => {
  const mine = changed(stored(), { segments: [MUSIC], sounds: ["dog"] });
  assert.deepEqual(bodyOf(mine, versionOf(mine)), { segments: [MUSIC], confirmed: false, sounds: ["dog"] });
  assert.deepEqual(laneOf(resumed(stored(), draftOf(mine)), "dog"), []);
  assert.equal(refreshed(mine, stored(WITHOUT_DOGS)).conflict, null);
  assert.deepEqual(refreshed(mine, stored({ segments: [], totals: { music: 0 } })).conflict, ["music", "dog"]);
});

test("Revert sends a corrected sound's own segments, though its lane is gone", () => {
  const before = stored(WITHOUT_DOGS);
  const reverted = { ...before, ...edited(before, plainEdits(before)) };
  assert.deepEqual([labelsOf(reverted), bodyOf(reverted, versionOf(reverted)).segments], [["music"], [MUSIC, DOG]]);
});
