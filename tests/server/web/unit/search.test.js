import assert from "node:assert/strict";
import { test } from "node:test";
import { load } from "./support.js";

const { NO_SEARCH, parametersOf, problemWith } = await load("state/search.js");

const search = (fields, ...conditions) =>
  ({ ...NO_SEARCH, ...fields, conditions: conditions.map(([label, bound, amount]) => ({ label, bound, amount })) });

test("a name is sent as plain text", () => {
  assert.equal(parametersOf(search({ name: " [live] What? " })).text, "[live] What?");
});

test("amounts are sent as seconds or shares, a sign outweighs the bound, and a blank one is left out", () => {
  const { min, max } = parametersOf(search({}, ["applause", "min", "0:10"], ["music", "min", "<30%"], ["speech", "max", ">"]));
  assert.deepEqual({ min, max }, { min: ["applause:10"], max: ["music:30%"] });
});

test("among segments, “laughter at least 5s” means the laugh, and further conditions its recording", () => {
  const asked = parametersOf(search({ list: "segments" }, ["music", "min", "5%"], ["laughter", "min", "5s"], ["speech", "min", "1m"]));
  assert.deepEqual([asked.label, asked.min_length, asked.min], ["laughter", 5, ["music:5%", "speech:60"]]);
});

test("among segments, “laughter at most 5 s” means the laugh too, alone or with a least length", () => {
  const asked = (...conditions) => {
    const { label, min_length: least, max_length: most, max } = parametersOf(search({ list: "segments" }, ...conditions));
    return [label, least, most, max];
  };
  assert.deepEqual(asked(["laughter", "max", "5 s"]), ["laughter", undefined, 5, []]);
  assert.deepEqual(asked(["music", "max", "9"], ["laughter", "min", "<5"], ["laughter", "min", "2"]), ["laughter", 2, 5, ["music:9"]]);
  assert.deepEqual(asked(["music", "max", "0"]), [undefined, undefined, undefined, ["music:0"]]);
});

test("lengths that no segment can have are named", () => {
  assert.match(problemWith(search({ list: "segments" }, ["music", "min", "9"], ["music", "max", "5"])), /at least 9 s and at most 5 s/);
});

test("a condition on another label than the listed one is about the recording", () => {
  const asked = parametersOf(search({ list: "segments", label: "applause" }, ["laughter", "min", "5s"]));
  assert.deepEqual([asked.label, asked.min_length, asked.min], ["applause", undefined, ["laughter:5"]]);
});

test("a bad amount is named, with examples that the field takes", () => {
  assert.equal(problemWith(search({}, ["music", "min", " "])), null);
  assert.match(problemWith(search({}, ["music", "min", "lots"])), /^“lots” is not an amount. Type a time such as 10 s/);
});
