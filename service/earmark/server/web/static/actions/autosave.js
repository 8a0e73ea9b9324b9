// Saves the corrections to archived recordings as they are made.

import { request } from "../api.js";
import { changesBetween, rebased } from "../state/merge.js";
import { isUnsaved, missingCuts, segmentsOf } from "../state/recording.js";
import { state, updateRecording, watch } from "../state/store.js";
import { fetchStored, refreshArchive } from "./archive.js";
import { writeDraft } from "./drafts.js";
import { isRunning, run, sleep } from "./tasks.js";

// Gathers the steps of a slider, or of a key that is held down, into one request.
const PAUSE_MS = 250;
const RETRY_MS = 2000;
const STALE = 412;

const isEmpty = (changes) => !Object.keys(changes).length;

async function saveOnce(recording, signal) {
  const { id, origin, edits, stored } = recording;
  const segments = segmentsOf(recording);
  let { etag } = stored;
  if (!isEmpty(changesBetween(stored.segments, segments))) {
    const options = { json: { segments }, headers: { "If-Match": etag }, signal };
    const reply = await request("PUT", `${origin.path}/segments`, options);
    etag = reply.getResponseHeader("ETag");
    refreshArchive();
  }
  updateRecording(id, () => ({ kept: edits, stored: { etag, segments }, saveProblem: null }));
}

async function mergeTheirs({ id, origin }, signal) {
  const { etag, analysis } = await fetchStored(origin.path, {}, signal);
  const { segments } = analysis.results[0];
  updateRecording(id, (recording) => {
    const changes = changesBetween(recording.stored.segments, segments);
    const merged = Object.keys(changes);
    return { ...rebased(recording, changes), stored: { etag, segments }, merged: merged.length ? merged : null };
  });
}

const isDue = (recording) => recording?.origin.kind === "archive" && isUnsaved(recording)
  && !missingCuts(recording).length && !recording.saveProblem?.lasting;

async function save(id) {
  const task = `save ${id}`;
  if (!isDue(state.recordings[id]) || isRunning(task)) return;
  await run(task, async (signal) => {
    await sleep(state.recordings[id].saveProblem ? RETRY_MS : PAUSE_MS, signal);
    const recording = state.recordings[id];
    if (!isDue(recording)) return;
    await saveOnce(recording, signal).catch((error) => {
      if (error.status !== STALE) throw error;
      return mergeTheirs(recording, signal);
    });
  }, ({ message, passing }) => updateRecording(id, () => ({ saveProblem: { message, lasting: !passing } })));
  save(id);
}

export const retrySaving = (id) => updateRecording(id, () => ({ saveProblem: null }));
export const dismissMerge = (id) => updateRecording(id, () => ({ merged: null }));

/** What the server does not have yet is kept as a draft, which outlasts the tab. */
function keepUnsent(recording) {
  const changes = changesBetween(recording.stored.segments, segmentsOf(recording));
  if (!isEmpty(changes) || state.drafts.includes(recording.id)) writeDraft(recording.id, isEmpty(changes) ? null : changes);
}

export function followCorrections() {
  const seen = new WeakSet();
  watch(({ recordings }) => [recordings], (recordings) => {
    for (const recording of Object.values(recordings)) {
      if (recording.origin.kind !== "archive" || seen.has(recording)) continue;
      seen.add(recording);
      keepUnsent(recording);
      save(recording.id);
    }
  });
}
