// An open recording: its analysis, the user's edits and their history. These functions only compute.

import { corrected, NONE } from "./corrections.js";
import { sorted } from "./spans.js";

const NOTHING = [];
const MOST_SPARE_TABS = 8;

/** `origin.kind` is "file" for an upload, "item" for a batch's item, or "archive". */
export function newRecording(id, origin, analysis, models) {
  const edits = { model: analysis.results[0].model, thresholds: {}, corrections: {} };
  const { start, duration } = analysis.audio;
  return {
    id,
    origin,
    analysis,
    range: { start, end: start + duration },
    found: Object.fromEntries(analysis.results.map(({ model, segments }) => [model, byLabel(segments)])),
    rules: Object.fromEntries(models.map(({ name, rules }) => [name, rules])),
    families: Object.fromEntries(models.map(({ name, family }) => [name, family])),
    /** The segments at other thresholds, as the server has cut them so far. */
    cuts: [],
    edits,
    past: [],
    future: [],
    /** Edits with the same gesture, such as one drag of a slider, are one step of the history. */
    gesture: null,
    /** The edits that are safe: downloaded, or kept by the browser or the archive. */
    kept: edits,
    selected: null,
    /** Where the playhead stood when the recording was last on show. */
    playhead: start,
    /** The user's own file, with what its analysis said of it. */
    copy: null,
    output: { frameRate: "", timecode: "", cut: "keep", label: null, sparesSpeech: true, warnings: [] },
  };
}

export function byLabel(segments) {
  const lanes = Object.create(null);
  for (const segment of segments) (lanes[segment.label] ??= []).push(segment);
  return lanes;
}

export const resultOf = ({ analysis, edits }) => analysis.results.find(({ model }) => model === edits.model);
export const labelsOf = (recording) => Object.keys(resultOf(recording).totals);
export const correctionsOf = ({ edits }, label) => edits.corrections[label] ?? NONE;
export const thresholdKey = ({ edits }, label) => `${edits.model}/${label}`;
export const isEdited = ({ edits }) => Object.keys({ ...edits.thresholds, ...edits.corrections }).length > 0;

const ownThreshold = ({ rules, edits }, label) => rules[edits.model]?.[label]?.threshold;

export const thresholdOf = (recording, label) =>
  recording.edits.thresholds[thresholdKey(recording, label)] ?? ownThreshold(recording, label);

/** The cut at the chosen threshold or, until that has come, the nearest one. */
function nearestCut(recording, label) {
  const { cuts, found, edits: { model } } = recording;
  const own = { threshold: ownThreshold(recording, label), segments: found[model][label] ?? NOTHING };
  const distance = ({ threshold }) => Math.abs(threshold - thresholdOf(recording, label));
  return cuts.filter((cut) => cut.model === model && cut.label === label)
    .reduce((best, cut) => (distance(cut) < distance(best) ? cut : best), own);
}

export function missingCuts(recording) {
  return labelsOf(recording)
    .map((label) => ({ model: recording.edits.model, label, threshold: thresholdOf(recording, label) }))
    .filter(({ label, threshold }) => nearestCut(recording, label).threshold !== threshold);
}

// Drawing asks for a lane at every frame, and tells its segments apart by identity.
const lanes = new WeakMap();

/** One label's segments as the user sees them. */
export function laneOf(recording, label) {
  const [{ segments }, corrections] = [nearestCut(recording, label), correctionsOf(recording, label)];
  if (corrections === NONE) return segments;
  if (lanes.get(corrections)?.found !== segments) {
    lanes.set(corrections, { found: segments, lane: corrected(segments, corrections) });
  }
  return lanes.get(corrections).lane;
}

export const segmentsOf = (recording) => sorted(labelsOf(recording).flatMap((label) => laneOf(recording, label)));

export function selectedOf(recording) {
  const { label, start } = recording.selected ?? {};
  return (label && laneOf(recording, label).find((segment) => segment.start === start)) ?? null;
}

export function isUnsaved({ origin, edits, kept }) {
  if (origin.kind === "file" && !isEdited({ edits })) return false;
  return edits.corrections !== kept.corrections || edits.thresholds !== kept.thresholds;
}

/** The ids of the oldest tabs, where there are too many that hold nothing but what the server has. */
export function spareTabs(recordings, shownId) {
  const isSpare = (recording) => recording.id !== shownId && recording.origin.kind !== "file"
    && (!recording.copy || recording.copy.uploaded) && !recording.past.length && !recording.future.length && !isUnsaved(recording);
  return Object.values(recordings).filter(isSpare).slice(0, -MOST_SPARE_TABS).map(({ id }) => id);
}

/** The recording's changes for one more edit. */
export function edited({ edits, past, gesture: earlier }, changes, gesture = null) {
  const continues = gesture !== null && gesture === earlier;
  return { edits: { ...edits, ...changes }, past: continues ? past : [...past, edits], future: [], gesture };
}

export function stepped(recording, from, to) {
  if (!recording[from].length) return {};
  return {
    edits: recording[from].at(-1),
    [from]: recording[from].slice(0, -1),
    [to]: [...recording[to], recording.edits],
    gesture: null,
    selected: null,
  };
}
