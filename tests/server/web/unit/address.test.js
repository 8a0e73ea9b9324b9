import assert from "node:assert/strict";
import { test } from "node:test";
import { load } from "./support.js";

const { formatAddress, HOME, parseAddress, showing } = await load("state/address.js");

const BATCH = "0123456789abcdef".repeat(2);
const at = (hash) => ({ ...HOME, ...parseAddress(hash) });

for (const hash of [
  "#", `#${BATCH}`, `#${BATCH}/25`, `#${BATCH}/0?segment=music&t=10,18.5`, "#file/7", "#archive", "#archive/a-1", "#archive/a-1?t=90",
  "#archive/a-1?list=segments&name=gala&corrected=true&max=music:30%25&min=laughter:0:05&segment=laughter&t=1.5,7",
]) {
  test(`${hash} is written as it was read`, () => assert.equal(formatAddress(at(hash)), hash));
}

test("whatever is typed into a search comes back from its link", () => {
  const conditions = [{ label: "music", bound: "max", amount: "" }, { label: "speech", bound: "min", amount: "> 1:30" }];
  const address = { ...HOME, view: "archive", search: { ...HOME.search, name: "What? #1 & 100%3A + é/ ", sort: "music%", conditions } };
  assert.deepEqual(at(new URL(formatAddress(address), "http://localhost/").hash), address);
});

test("one view's address leaves the other's search or batch alone", () => {
  assert.ok(!("search" in parseAddress(`#${BATCH}`)));
  assert.ok(!("batch" in parseAddress("#archive")));
});

test("a recording is shown in its own view, above its own list", () => {
  const searching = at("#archive?name=gala");
  assert.equal(formatAddress({ ...searching, ...showing(`${BATCH}/3`) }), `#${BATCH}/3`);
  const segment = { label: "music", start: 1, end: 2, name: "x" };
  assert.equal(formatAddress({ ...searching, ...showing("archive/a", segment) }), "#archive/a?name=gala&segment=music&t=1,2");
});

test("a damaged link leads to the nearest place that makes sense", () => {
  assert.deepEqual(at("#nonsense%"), HOME);
  assert.equal(formatAddress(at("#archive/a/?list=constructor&corrected=perhaps&t=soon")), "#archive/a");
  assert.equal(formatAddress(at("#archive/../batches")), "#archive");
});
