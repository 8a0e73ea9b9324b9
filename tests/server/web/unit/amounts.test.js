import assert from "node:assert/strict";
import { test } from "node:test";
import { load } from "./support.js";

const { clock, parseAmount, timeTaken } = await load("state/amounts.js");

const TIMES = {
  "10": 10, " 10 s ": 10, "10 sec": 10, "10 Seconds": 10, "10\u00a0s": 10, "１０": 10, ".5": 0.5, "1,5 min": 90, "2m": 120,
  "1h": 3600, "500 ms": 0.5, "1h 30min": 5400, "1m30s": 90, "0:10": 10, "0:10.5": 10.5, "90:00": 5400, "1:02:03": 3723,
};
for (const [typed, seconds] of Object.entries(TIMES)) {
  test(`"${typed}" is ${seconds} s`, () => assert.deepEqual(parseAmount(typed), { seconds }));
}

for (const typed of ["", "lots", "-5", "1,000", "1.2.3", "1 30", "1h 30", "0:75", "1:5", "10 days", "101%", "1e3", "1".repeat(40)]) {
  test(`"${typed}" is no amount`, () => assert.equal(parseAmount(typed), null));
}

test("a share is told from a time, and a sign names its bound", () => {
  assert.deepEqual(parseAmount("30 %"), { percent: 30 });
  assert.deepEqual(parseAmount(">10"), { seconds: 10, bound: "min" });
  assert.deepEqual(parseAmount("<= 5%"), { percent: 5, bound: "max" });
});

test("a clock carries what rounds up, and reads back as it was written", () => {
  assert.deepEqual([59.96, 3599.97, -1].map(clock), ["1:00.0", "1:00:00.0", "0:00.0"]);
  for (const seconds of [0.1, 61.5, 7325.9]) assert.equal(parseAmount(clock(seconds)).seconds, seconds);
});

test("the time that work took is given in the units that people use", () => {
  assert.deepEqual([0.012, 3.24, 42.4, 59.7, 62.542].map(timeTaken), ["0.1 s", "3.2 s", "42 s", "1 min 0 s", "1 min 3 s"]);
});
