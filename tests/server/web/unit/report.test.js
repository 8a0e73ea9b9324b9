import assert from "node:assert/strict";
import { test } from "node:test";
import { load } from "./support.js";

const { formatAddress, HOME, parseAddress } = await load("state/address.js");
const { dayOf, minuteOf, NO_REPORT, rangeOf, shortNames, timeOfDay } = await load("state/report.js");

test("a report's address is written as it was read, without what is no date", () => {
  const again = (hash) => formatAddress({ ...HOME, ...parseAddress(hash) });
  assert.equal(again("#reports?by=hour&feed=%2Flogs%2Ffm1&day=2025-11-30"), "#reports?by=hour&feed=%2Flogs%2Ffm1&day=2025-11-30");
  assert.equal(again("#reports?by=year&since=2025-13-01"), "#reports");
});

test("without dates, the range is a month that holds the day", () => {
  assert.deepEqual(rangeOf(NO_REPORT, "2025-12-01"), { since: "2025-11-01", until: "2025-12-01" });
  assert.deepEqual(rangeOf({ ...NO_REPORT, day: "2025-01-31" }, "2025-12-01"), { since: "2025-01-01", until: "2025-01-31" });
});

test("feeds lose only the folders that they share", () => {
  assert.deepEqual(shortNames(["/logs/a/fm", "/logs/b/fm"]), ["a/fm", "b/fm"]);
  assert.deepEqual(shortNames(["/logs/fm"]), ["fm"]);
});

test("a minute of the doubled hour is found in its own file", () => {
  const hours = ["01:00+02:00", "02:00+02:00", "02:00+01:00"].map((hour) => ({ group: `2025-10-26T${hour}` }));
  const files = [["a", "01:00:01+02:00"], ["b", "02:00:20+01:00"]].map(([id, at]) => ({ id, started_at: `2025-10-26T${at}`, duration: 3600 }));
  const day = dayOf(hours, files, []);
  assert.deepEqual(day.gaps.map(([from, to]) => (to - from) / 1000), [3619]);
  assert.deepEqual([timeOfDay(day, 61), timeOfDay(day, 121)], ["02:01", "02:01"]);
  assert.equal(minuteOf(day, 61), null);
  const { id, start, end } = minuteOf(day, 121);
  assert.deepEqual([id, start, end], ["b", 40, 100]);
});
