import assert from "node:assert/strict";
import { test } from "node:test";
import { load } from "./support.js";

const { isLabelFileOf, segmentsFor } = await load("state/labelfiles.js");
const RANGE = { start: 0, end: 20 };

test("a label file belongs to the recording that it is named after", () => {
  const names = ["talk.json", "talk (1).txt", "talk.regions.csv", "talk2.txt", "notes.txt", "talk.mp3"];
  assert.deepEqual(names.filter((name) => isLabelFileOf(name, "2026/talk.wav")), names.slice(0, 3));
});

test("its labels take the lanes' spelling, and a rounded end stays within the recording", () => {
  const given = [{ label: "Music", start: 1, end: 5 }, { label: "music", start: 4, end: 20.1 }];
  assert.deepEqual(segmentsFor(["music"], RANGE, given, "a.txt"), [{ label: "music", start: 1, end: 20 }]);
  assert.throws(() => segmentsFor([], RANGE, [{ label: "music", start: 1, end: 25 }], "a.txt"), /a\.txt .* outside/);
});
