// The archive: searching it, and opening its recordings.

import { call, read, recordingPath, request, withQuery } from "../api.js";
import { editsTowards, editsWith } from "../state/merge.js";
import { byLabel, edited, labelsOf, newRecording } from "../state/recording.js";
import { state, update, updatePart } from "../state/store.js";
import { readDraft } from "./drafts.js";
import { pause } from "./playback.js";
import { open } from "./recordings.js";
import { run, sleep } from "./tasks.js";

const PAGE = 50;
const TYPING_MS = 300;

export const archiveId = (id) => `archive/${id}`;

function searchPath({ kind, name, conditions, sort, label }, cursor) {
  const bound = (wanted) => conditions.filter((c) => c.bound === wanted && c.amount.trim())
    .map((c) => `${c.label}:${c.amount.replaceAll(" ", "")}`);
  const word = name.trim();
  return withQuery(`v1/${kind}`, {
    name: !word || /[*?]/.test(word) ? word : `*${word}*`,
    min: bound("min"),
    max: bound("max"),
    ...kind === "moments" ? { label } : { sort },
    limit: PAGE,
    cursor,
  });
}

/** Loads as many pages as are asked for. The rows on screen stay until the new ones have come. */
function search(delay = 0) {
  updatePart("archive", { loading: true });
  run("archive", async (signal) => {
    await sleep(delay, signal);
    const { query, pages } = state.archive;
    const rows = [];
    let [cursor, { labels }] = ["", state.archive];
    for (let page = 0; page < pages && cursor !== null; page++) {
      const found = await call("GET", searchPath(query, cursor), { signal });
      rows.push(...found[query.kind]);
      [cursor, labels] = [found.next_cursor, found.labels ?? labels];
    }
    updatePart("archive", { found: { query, rows, more: cursor !== null }, labels, problem: null, loading: false });
  }, ({ message }) => updatePart("archive", { found: null, problem: message, loading: false }));
}

export function refreshArchive() {
  if (state.view === "archive") search();
}

export function changeQuery(changes, { typed = false } = {}) {
  updatePart("archive", { query: { ...state.archive.query, ...changes }, pages: 1 });
  search(typed ? TYPING_MS : 0);
}

export function showMore() {
  updatePart("archive", { pages: state.archive.pages + 1 });
  search();
}

export function showView(view) {
  if (state.playback.moment) pause();
  update({ view, errors: {} });
  refreshArchive();
}

export async function fetchStored(path, query, signal) {
  const reply = await request("GET", withQuery(path, query), { signal });
  return { etag: reply.getResponseHeader("ETag"), analysis: await read(reply, { signal }) };
}

async function load(id, signal) {
  const path = recordingPath(id);
  const own = await fetchStored(path, { corrections: false, scores: true, peaks: true }, signal);
  const { recording: { corrected, source }, thresholds, ...analysis } = own.analysis;
  const { etag, analysis: { results: [{ model, segments }] } } = corrected ? await fetchStored(path, {}, signal) : own;
  const rules = Object.fromEntries(Object.entries(thresholds).map(([label, threshold]) => [label, { threshold }]));
  const plain = newRecording(archiveId(id), { kind: "archive", path, source }, analysis, [{ name: model, rules }]);
  const lanes = byLabel(segments);
  const edits = editsTowards(plain, labelsOf(plain), (_, label) => lanes[label] ?? []);
  const recording = { ...plain, edits, kept: edits, stored: { etag, segments } };
  const unsent = readDraft(recording.id);
  return unsent ? { ...recording, ...edited(recording, editsWith(recording, unsent)) } : recording;
}

/** With a `moment`, the timeline selects that segment and zooms in on it. */
export const openArchived = (id, moment = null) => open(archiveId(id), (signal) => load(id, signal), moment);
