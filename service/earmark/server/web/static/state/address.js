// What the part of the page's address after "#" says.
//
//   (nothing)                     the Analyse view
//   BATCH, BATCH/3                a batch, and one of its items
//   file/1                        a file that this tab has open
//   archive?list=segments&min=…   a search of the archive
//   archive/ID?name=…             a recording, above the search that it was found with
//   reports?feed=…&day=…          a report, and one of its days
//
// After a recording, `segment=laughter&t=12.5,15` selects a segment, and `t=12.5` alone is a time.

import { NO_REPORT, parseReport, reportPairs } from "./report.js";
import { FIELDS, LISTS, NO_SEARCH } from "./search.js";

/** `recording` is an id as in `state.recordings`, and `segment` has a `label`, a `start` and an `end`. */
export const HOME = { view: "analyse", batch: null, search: NO_SEARCH, report: NO_REPORT, recording: null, segment: null };

export const itemId = (batch, index) => `${batch}/${index}`;
export const archiveId = (id) => `archive/${id}`;
export const fileId = (number) => `file/${number}`;

/** The parts of a recording's id. */
export function partsOf(id) {
  const [first, key] = id.split("/");
  return first === "archive" || first === "file" ? { kind: first, key } : { kind: "item", batch: first, index: Number(key) };
}

/** The changes to an address that show the recording, in its own view and above its own list. */
export function showing(recording, segment = null) {
  const { kind, batch } = partsOf(recording);
  const span = segment && { label: segment.label, start: segment.start, end: segment.end };
  return { view: kind === "archive" ? "archive" : "analyse", ...batch && { batch }, recording, segment: span };
}

function parseSearch(query) {
  const search = Object.fromEntries(Object.entries(FIELDS).map(([name, usual]) => [name, query.get(name) ?? usual]));
  const conditions = [...query].filter(([name]) => name === "min" || name === "max").map(([bound, text]) => {
    const [label, ...amount] = text.split(":");
    return { label, bound, amount: amount.join(":") };
  });
  const list = Object.hasOwn(LISTS, search.list) ? search.list : FIELDS.list;
  return { ...search, list, corrected: ["true", "false"].includes(search.corrected) ? search.corrected : "", conditions };
}

function parseSegment(query) {
  const [, start, end = start] = /^(\d+(?:\.\d+)?)(?:,(\d+(?:\.\d+)?))?$/.exec(query.get("t") ?? "") ?? [];
  return start ? { label: query.get("segment"), start: Number(start), end: Math.max(start, end) } : null;
}

/** Only what the hash's view has a say in, so that the other view keeps its search or its batch. */
export function parseAddress(hash) {
  const [, path, rest] = /^#?([^?]*?)\/?(?:\?(.*))?$/.exec(hash);
  const query = new URLSearchParams(rest);
  const recording = /^(archive\/[\w-]+|(file|[0-9a-f]{32})\/\d+)$/.test(path) ? path : null;
  const open = { recording, segment: recording && parseSegment(query) };
  if (path === "reports") return { view: "reports", report: parseReport(query), ...open };
  if (/^archive(\/|$)/.test(path)) return { view: "archive", search: parseSearch(query), ...open };
  if (recording) return showing(recording, open.segment);
  return { view: "analyse", batch: /^[0-9a-f]{32}(?=\/|$)/.exec(path)?.[0] ?? null, ...open };
}

function searchPairs(search) {
  return [
    ...Object.keys(FIELDS).filter((name) => search[name] !== FIELDS[name]).map((name) => [name, search[name]]),
    ...search.conditions.map(({ label, bound, amount }) => [bound, `${label}:${amount}`]),
  ];
}

function segmentPairs({ label, start, end }) {
  return [...label ? [["segment", label]] : [], ["t", start === end ? start : `${start},${end}`]];
}

export function formatAddress({ view, batch, search, report, recording, segment }) {
  const own = view === "reports" ? reportPairs(report) : view === "archive" ? searchPairs(search) : [];
  const pairs = [...own, ...recording && segment ? segmentPairs(segment) : []];
  const query = String(new URLSearchParams(pairs)).replace(/%3A|%2C/g, decodeURIComponent);
  return `#${recording ?? (view === "analyse" ? batch ?? "" : view)}${query && `?${query}`}`;
}
