// The recording on show as a file, with the corrections that it had when the user asked.

import { download, withQuery } from "../api.js";
import { stemOf, WHOLE_FORMATS } from "../state/labelfiles.js";
import { resultOf, segmentsOf } from "../state/recording.js";
import { length } from "../state/spans.js";
import { shownRecording, state, updateRecording } from "../state/store.js";
import { trackOf } from "../state/tracks.js";
import { isSaved } from "./autosave.js";
import { dropLostCopy } from "./copy.js";
import { clearErrors, showError } from "./tasks.js";
import { withCuts } from "./thresholds.js";
import { transfer } from "./transfers.js";

export const TIMECODED = ["edl", "fcp7xml"];
// Longer stretches from the archive would not come at the source's quality.
const LONGEST_EXCERPT_S = 900;
const SOURCE_UNAVAILABLE = 409;

export const changeOutput = (changes, id = state.shown.id) =>
  updateRecording(id, ({ output }) => ({ output: { ...output, ...changes } }));

function analysisWith(recording, segments) {
  const results = [{ ...resultOf(recording), segments, scores: undefined }];
  return { ...recording.analysis, results, peaks: undefined };
}

function fetchFile(doing, work) {
  const asked = shownRecording();
  clearErrors("download");
  changeOutput({ warnings: [] });
  transfer({ what: asked.analysis.audio.name, doing }, async (options) => {
    await work(await withCuts(asked, options.signal), options);
  }, ({ message, status }) => {
    // The server no longer has the sound, so the user's own copy is asked for.
    if (status === SOURCE_UNAVAILABLE) updateRecording(asked.id, ({ origin }) => ({ origin: { ...origin, source: null } }));
    showError("download", message);
    dropLostCopy(asked);
  });
}

export function downloadSegments() {
  const { format } = state.choices;
  const { frameRate, timecode } = shownRecording().output;
  const query = TIMECODED.includes(format) ? { format, frame_rate: frameRate, timecode: timecode.trim() } : { format };
  fetchFile("Exporting", async (recording, { signal }) => {
    const json = analysisWith(recording, segmentsOf(recording));
    await download("POST", withQuery("v1/export", query), { json, signal }, (name) => name || `${stemOf(recording.analysis.audio.name)}.json`);
    if (recording.origin.kind === "file" && WHOLE_FORMATS.includes(format)) updateRecording(recording.id, () => ({ kept: recording.edits }));
  });
}

/** On the clock of the sound that it was made on. */
export function downloadDraft(recording, { audio, version: { segments } }) {
  const json = { ...analysisWith(recording, segments), audio };
  fetchFile("Exporting", (_, { signal }) => download("POST", "v1/export", { json, signal }, () => `${stemOf(audio.name)}-earlier.json`));
}

async function cut(recording, segments, query, options, rename) {
  const body = new FormData();
  body.append("file", recording.copy.file);
  body.append("segments", new Blob([JSON.stringify(analysisWith(recording, segments))]), "corrected.json");
  const path = withQuery("v1/cut", { ...query, track: trackOf(recording.copy.analysis) });
  const { warnings } = await download("POST", path, { ...options, body }, rename);
  changeOutput({ warnings }, recording.id);
}

async function cutStored({ id, origin }, query, { signal, requestId }) {
  if (!await isSaved(id, signal)) throw new Error("Your corrections are not saved yet, so the cut would not follow them.");
  const { warnings } = await download("POST", withQuery(`${origin.path}/cut`, query), { signal, requestId });
  changeOutput({ warnings }, id);
}

/** `query` holds options of POST /v1/cut. */
export function downloadCut(query) {
  fetchFile("Cutting", (recording, options) =>
    (recording.copy ? cut(recording, segmentsOf(recording), query, options) : cutStored(recording, query, options)));
}

export const hasSegmentAudio = ({ copy, origin }, segment) =>
  Boolean(copy || (origin.source && length(segment) <= LONGEST_EXCERPT_S));

export function downloadSegmentAudio(segment) {
  const { label, start, end } = segment;
  fetchFile("Cutting", (recording, options) => {
    const named = (suffix) => `${stemOf(recording.analysis.audio.name)}-${label}-${start.toFixed(1)}s.${suffix}`;
    if (recording.copy) return cut(recording, [segment], { keep: label }, options, (name) => named(name.split(".").at(-1)));
    const path = withQuery(`${recording.origin.path}/audio`, { start, end });
    return download("GET", path, { signal: options.signal }, () => named("wav"));
  });
}
