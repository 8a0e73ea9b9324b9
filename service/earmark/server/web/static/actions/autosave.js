// Keeps stored recordings in step with the server. One task at a time does so for each of them.

import { request } from "../api.js";
import { edited, isStored, isUnsaved } from "../state/recording.js";
import { state, update, updatePart, updateRecording, watch, without } from "../state/store.js";
import { bodyOf, digestOf, draftOf, refreshed, resumed, versionOf } from "../state/versions.js";
import { idsWithDrafts, readDraft, removeDraft, writeDraft } from "./drafts.js";
import { etagOf, fetchStored, loadStored, openStored } from "./stored.js";
import { isRunning, run, showError, sleep } from "./tasks.js";

// Gathers the steps of a key that is held down into one request.
const PAUSE_MS = 250;
const RETRY_MS = 2000;
const WAIT_MS = 50;
const STALE = 412;
const MOST_REFUSALS = 3;
const REFUSED = "The server keeps answering that the recording has changed. Tell whoever runs this service.";

let onSaved;

async function saveOnce(recording, signal) {
  const { id, origin, edits, stored } = recording;
  const version = versionOf(recording);
  const digest = digestOf(version);
  let { etag } = stored;
  if (digest !== stored.digest || stored.sent.length) {
    updateRecording(id, () => ({ stored: { ...stored, sent: [...new Set([...stored.sent, digest])] } }));
    const json = bodyOf(recording, version);
    etag = etagOf(await request("PUT", `${origin.path}/segments`, { json, headers: { "If-Match": etag }, signal }));
    onSaved(origin);
  }
  updateRecording(id, () => ({ kept: edits, stored: { etag, digest, sent: [] }, saveProblem: null, refusals: 0 }));
}

async function refreshOnce({ id, origin, stored }, signal) {
  const { etag } = await fetchStored(origin.path, {}, signal);
  const fresh = etag !== stored.etag && await loadStored(id, signal);
  updateRecording(id, (now) => ({ ...fresh && refreshed(now, fresh), stale: false, saveProblem: null }));
}

function fail(id, { message, status, passing }) {
  updateRecording(id, (recording) => {
    const refusals = (recording.refusals ?? 0) + 1;
    if (status === STALE) {
      return refusals < MOST_REFUSALS ? { stale: true, refusals } : { saveProblem: { message: REFUSED, lasting: true } };
    }
    if (isUnsaved(recording)) return { saveProblem: { message, lasting: !passing } };
    showError("open", `${recording.analysis.audio.name} may be out of date. ${message}`);
    return { stale: false };
  });
}

const isDue = (recording) => Boolean(recording) && !recording.saveProblem?.lasting
  && (recording.stale || (isUnsaved(recording) && !recording.conflict));

async function synchronise(id) {
  const [task, recording] = [`save ${id}`, state.recordings[id]];
  if (!isDue(recording) || isRunning(task)) return;
  await run(task, async (signal) => {
    await sleep(recording.saveProblem ? RETRY_MS : recording.stale ? 0 : PAUSE_MS, signal);
    const now = state.recordings[id];
    if (isDue(now)) await (now.stale ? refreshOnce : saveOnce)(now, signal);
  }, (error) => fail(id, error));
  synchronise(id);
}

/** Asks the server whether the open recording has changed. */
export const refresh = (id) => updateRecording(id, (recording) => ({ stale: isStored(recording) }));
export const retrySaving = (id) => updateRecording(id, () => ({ saveProblem: null, refusals: 0 }));
export const keepMine = (id) => updateRecording(id, () => ({ conflict: null, refusals: 0 }));
/** Undo brings the user's version back. */
export const takeTheirs = (id) =>
  updateRecording(id, (recording) => ({ ...edited(recording, recording.kept), conflict: null, refusals: 0 }));

export function discardStranded(id, draft) {
  if (!confirm("Discard the corrections to the earlier sound? They cannot be brought back.")) return;
  removeDraft(draft.key);
  updateRecording(id, ({ stranded }) => ({ stranded: stranded.filter((other) => other !== draft) }));
}

/** Returns whether the browser has all that the server lacks. */
function keepUnsent(recording) {
  if (isUnsaved(recording)) return writeDraft(draftOf(recording));
  removeDraft(recording.draftKey);
  return true;
}

/** One at a time, so that the drafts of two tabs meet as a conflict. */
function takeNextDraft(recording) {
  const [key, ...drafts] = recording.drafts;
  const draft = readDraft(key);
  const next = draft?.version ? resumed(recording, draft) : recording;
  updateRecording(recording.id, () => ({ ...next, drafts }));
  if (draft?.version && next.stranded === recording.stranded && keepUnsent(next)) removeDraft(key);
}

/** Resolves, once nothing more will be tried at once, to whether the server has all corrections. */
export async function isSaved(id, signal) {
  const isBusy = (recording) => recording && !recording.conflict && !recording.saveProblem
    && (isUnsaved(recording) || recording.drafts.length);
  while (isBusy(state.recordings[id])) await sleep(WAIT_MS, signal);
  return !state.recordings[id] || !isUnsaved(state.recordings[id]);
}

/** Sends the drafts that closed tabs have left. A recording stays open only if the user must decide something. */
export async function sendDrafts(signal, prefix = "") {
  const isOpen = (id) => id in state.recordings || id === state.address.recording;
  for (const id of idsWithDrafts().filter((own) => own.startsWith(prefix) && !isOpen(own))) {
    // What is not there may be another key's.
    const recording = await openStored(id, signal).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
    if (!recording || isOpen(id)) continue;
    updatePart("recordings", { [id]: { ...recording, unseen: true } });
    const saved = await isSaved(id, signal);
    const { unseen, stranded } = state.recordings[id] ?? {};
    if (saved && unseen && !stranded.length && id !== state.address.recording) update({ recordings: without(state.recordings, id) });
  }
}

/** `react` is called with the origin of each recording that was saved. */
export function followCorrections(react) {
  onSaved = react;
  const seen = new WeakSet();
  watch(({ recordings }) => [recordings], (recordings) => {
    for (const recording of Object.values(recordings)) {
      if (!isStored(recording) || seen.has(recording)) continue;
      seen.add(recording);
      keepUnsent(recording);
      if (recording.drafts.length && !isUnsaved(recording)) takeNextDraft(recording);
      synchronise(recording.id);
    }
  });
  watch(({ key }) => [key], () => state.keyRefused || run("drafts", sendDrafts, ({ message, status }) => {
    if (status !== 401) showError("drafts", `This browser still holds corrections that the server lacks. ${message}`);
  }));
}
