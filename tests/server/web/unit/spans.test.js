import assert from "node:assert/strict";
import { test } from "node:test";
import { load, pairs, spans } from "./support.js";

const { disputed, subtract, united } = await load("state/spans.js");

test("spans that touch or overlap become one, in whatever order they come", () => {
  assert.deepEqual(pairs(united(spans([5, 6], [0, 2], [2, 3], [1, 1.5]))), [[0, 3], [5, 6]]);
});

test("a hole splits a span, and a span that none touches stays the same object", () => {
  const given = spans([0, 10], [20, 30]);
  const left = subtract(given, spans([2, 3], [9, 20]));
  assert.deepEqual(pairs(left), [[0, 2], [3, 9], [20, 30]]);
  assert.equal(left[2], given[1]);
});

test("a stretch is in dispute where some lists cover it and others do not", () => {
  assert.deepEqual(pairs(disputed([spans([0, 5]), spans([1, 7]), spans([0, 5])])), [[0, 1], [5, 7]]);
});
