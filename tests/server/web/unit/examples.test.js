import assert from "node:assert/strict";
import { test } from "node:test";
import { load } from "./support.js";

const { asExample, examplesIn, marksOf, problemWithStretch, unmarked, usualStretch } = await load("state/examples.js");

test("a mark of over a minute is searched for by its middle", () => {
  assert.equal(asExample("a#t=10,110"), "a#t=30,90");
  assert.deepEqual(["a#t=10,70", "file-1"].map(asExample), ["a#t=10,70", "file-1"]);
});

test("a stretch must last from half a second to a minute", () => {
  assert.match(problemWithStretch({ start: 3, end: 3.4 }), /half a second/);
  assert.match(problemWithStretch({ start: 0, end: 61 }), /1:01.0/);
  assert.equal(problemWithStretch({ start: 0.2, end: 0.7 }), null);
  assert.deepEqual(usualStretch({ start: 0, end: 100 }, 99), { start: 95, end: 100 });
});

test("a hit that lies mostly in a mark is not offered again", () => {
  const hits = [{ id: "a", start: 0, end: 4 }, { id: "a", start: 4, end: 12 }, { id: "b", start: 0, end: 4 }];
  assert.deepEqual(unmarked(hits, { like: "file-1", unlike: "a#t=1,5" }), hits.slice(1));
});

test("marks are saved by recording, and files are left out", () => {
  const marks = marksOf(examplesIn("file-1#t=0,2 a#t=1,2 a#t=5,6"), examplesIn("b#t=3,4"));
  assert.deepEqual([...marks], [["a", { present: [[1, 2], [5, 6]], absent: [] }], ["b", { present: [], absent: [[3, 4]] }]]);
});
