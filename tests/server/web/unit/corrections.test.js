import assert from "node:assert/strict";
import { test } from "node:test";
import { load, pairs, spans } from "./support.js";

const { corrected, NONE, placement, replaced, shifted, steered } = await load("state/corrections.js");
const RANGE = { start: 0, end: 20 };

test("a deleted segment stays deleted when another threshold widens it a little", () => {
  const deleted = replaced(NONE, spans([10, 18]));
  assert.deepEqual(pairs(corrected(spans([9.5, 18.5]), deleted)), []);
  assert.deepEqual(pairs(corrected(spans([7, 18.5]), deleted)), [[7, 10]]);
});

test("a new segment stays within the recording and swallows those that it overlaps", () => {
  const { segment, swallowed } = placement(spans([1, 2], [10, 18]), RANGE, { label: "music", start: 17, end: 25 });
  assert.deepEqual(pairs([segment, ...swallowed]), [[10, 20], [10, 18]]);
});

test("a slip of the hand is too short to become a segment", () => {
  assert.equal(placement([], RANGE, { label: "music", start: 3, end: 3.01 }), null);
});

test("a segment that is moved against the end keeps its length", () => {
  assert.deepEqual(shifted({ start: 15, end: 18 }, 10, RANGE), { start: 17, end: 20 });
});

test("corrections can be steered to any segments, and stay as they are if they give them already", () => {
  const [found, target] = [spans([2, 8], [10, 18]), spans([2, 8], [12, 14])];
  assert.deepEqual(pairs(corrected(found, steered(NONE, found, target))), pairs(target));
  assert.equal(steered(NONE, found, spans([2, 8], [10, 18])), NONE);
});
