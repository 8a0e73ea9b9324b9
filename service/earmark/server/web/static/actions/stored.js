// Loading what the server stores with its corrections: an archived recording, or a batch's item.

import { call, listModels, read, recordingPath, request, RequestError, withQuery } from "../api.js";
import { partsOf } from "../state/address.js";
import { newRecording } from "../state/recording.js";
import { withoutSounds, withStoredSounds } from "../state/sounds.js";
import { state } from "../state/store.js";
import { asStored } from "../state/versions.js";
import { draftKeysOf, newDraftKey, upgradeDraft } from "./drafts.js";

/** Without what a proxy that compresses adds to it. */
export const etagOf = (reply) => `"${/[0-9a-f]{16}/.exec(reply.getResponseHeader("ETag"))}"`;

export async function fetchStored(path, query, signal) {
  const reply = await request("GET", withQuery(path, { format: "json", ...query }), { signal });
  return { etag: etagOf(reply), analysis: await read(reply, { signal }) };
}

function checkSameAnalysis(one, other) {
  if (one.timing.total_ms !== other.timing.total_ms) {
    throw new RequestError("The recording was analysed again while it was being opened. Open it again.", 0);
  }
}

async function archived(id, { key }, signal) {
  const path = recordingPath(key);
  const own = await fetchStored(path, { corrections: false, scores: true, peaks: true }, signal);
  const { recording: { corrected, source }, thresholds, sustains, ...analysis } = own.analysis;
  const rules = Object.fromEntries(Object.entries(thresholds)
    .map(([label, threshold]) => [label, { threshold, sustain: sustains[label] }]));
  const origin = { kind: "archive", path, source, archived: true };
  // Apart, because a reply with all labels does not say whether silence is one of the recording's own.
  const { analysis: whole } = await fetchStored(path, { corrections: false, label: "all" }, signal);
  checkSameAnalysis(whole, analysis);
  // Every other label has scores, and so a threshold.
  const sounds = Object.keys(whole.results[0].totals).filter((label) => !Object.hasOwn(whole.thresholds, label));
  const plain = newRecording(id, origin, withoutSounds(analysis, sounds), [{ name: analysis.results[0].model, rules }]);
  return { plain: withStoredSounds(plain, sounds, whole.results[0]), etag: own.etag, corrected };
}

async function item(id, { batch, index }, signal) {
  const path = `v1/batches/${batch}/items/${index}`;
  const models = await listModels(signal);
  const { etag, analysis } = await fetchStored(path, { corrections: false }, signal);
  const { items: [{ corrected, recording }] } = await call("GET", `v1/batches/${batch}?offset=${index}&limit=1`, { signal });
  const file = state.batchFiles[batch]?.[index];
  const plain = newRecording(id, { kind: "item", path, archived: Boolean(recording) }, analysis, models);
  return { plain: { ...plain, copy: file ? { file, analysis, uploaded: true } : null }, etag, corrected };
}

/** As the server has it. */
export async function loadStored(id, signal) {
  const parts = partsOf(id);
  const { plain, etag, corrected } = await (parts.kind === "item" ? item : archived)(id, parts, signal);
  if (!corrected) return asStored(plain, etag, null, newDraftKey(id));
  const now = await fetchStored(plain.origin.path, {}, signal);
  checkSameAnalysis(now.analysis, plain.analysis);
  return asStored(plain, now.etag, now.analysis.results[0], newDraftKey(id));
}

/** With the keys of the drafts that wait for it, which actions/autosave.js then takes up. */
export async function openStored(id, signal) {
  const recording = await loadStored(id, signal);
  await upgradeDraft(recording, signal);
  return { ...recording, drafts: draftKeysOf(id) };
}
