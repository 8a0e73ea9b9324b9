// The user's own copy of a recording whose audio the server does not have.

import { call, checkReadable, withQuery } from "../api.js";
import { byLabel } from "../state/recording.js";
import { disputed, total } from "../state/spans.js";
import { shownRecording, updateRecording } from "../state/store.js";
import { trackOf } from "../state/tracks.js";
import { clearErrors } from "./tasks.js";
import { transfer } from "./transfers.js";

const DURATION_TOLERANCE_S = 0.25;
const SHORTEST_BIN_S = 0.25;
const LEAST_CORRELATION = 0.9;
const MOST_DISPUTED_SHARE = 0.05;

/** Of two waveforms, in bins that are wide enough for another codec's delay or another `hop`. */
function correlation(ours, theirs, duration) {
  const step = Math.max(SHORTEST_BIN_S, 4 * ours.hop, 4 * theirs.hop);
  const count = Math.floor(duration / step);
  const [a, b] = [ours, theirs].map(({ hop, values }) => {
    const at = (bin) => Math.round((bin * step) / hop);
    const bins = Array.from({ length: count }, (_, bin) => Math.max(0, ...values.slice(at(bin), at(bin + 1))));
    const mean = bins.reduce((sum, bin) => sum + bin, 0) / count;
    return bins.map((bin) => bin - mean);
  });
  const dot = (x, y) => x.reduce((sum, value, i) => sum + value * y[i], 0);
  return dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
}

/** How the copy's analysis differs from the recording's, or null if they are of the same sound. */
function difference(own, copy) {
  const longer = copy.audio.duration - own.audio.duration;
  if (Math.abs(longer) > DURATION_TOLERANCE_S) return `it is ${longer > 0 ? "longer" : "shorter"}`;
  // A flat waveform gives no correlation at all, and then the segments decide.
  const alike = own.peaks ? correlation(own.peaks, copy.peaks, own.audio.duration) : NaN;
  if (!Number.isNaN(alike)) return alike < LEAST_CORRELATION ? "it has another waveform" : null;
  const [ours, theirs] = [own, copy].map(({ results }) => byLabel(results[0].segments));
  const apart = Object.keys(own.results[0].totals).filter((label) => label in copy.results[0].totals)
    .map((l) => total(disputed([ours[l] ?? [], theirs[l] ?? []])));
  return Math.max(...apart) > MOST_DISPUTED_SHARE * own.audio.duration ? "other things are heard in it" : null;
}

/** Names and sizes prove nothing, so the server listens to the file. */
export function attachCopy(file) {
  const { id, analysis: own, range } = shownRecording();
  clearErrors("play", "download");
  const query = { model: own.results[0].model, peaks: true, start: range.start, end: range.end + 1 };
  updateRecording(id, () => ({ doubted: null }));
  transfer({ what: file.name, doing: "Checking" }, async (options) => {
    const listen = (track) => call("POST", withQuery("v1/detect", { ...query, track }), { ...options, body: file });
    // A converted copy may have kept only the track that was listened to.
    const analysis = await listen(trackOf(own)).catch((error) => (error.status === 422 && trackOf(own) ? listen(null) : Promise.reject(error)));
    const [copy, reason] = [{ file, analysis }, difference(own, analysis)];
    updateRecording(id, () => (reason ? { doubted: { copy, reason } } : { copy, doubted: null }));
  }, ({ message }) => updateRecording(id, () => ({ doubted: { problem: message.startsWith(file.name) ? message : `${file.name}: ${message}` } })));
}

/** After a failure. If the copy can no longer be read, the recording asks for another, and this is true. */
export async function dropLostCopy({ id, copy }) {
  const lost = copy && await checkReadable(copy.file).catch((error) => error);
  if (lost) updateRecording(id, (now) => (now.copy === copy ? { copy: null, doubted: { problem: lost.message } } : {}));
  return Boolean(lost);
}

export const acceptDoubtedCopy = (id) => updateRecording(id, ({ doubted }) => ({ copy: doubted.copy, doubted: null }));
