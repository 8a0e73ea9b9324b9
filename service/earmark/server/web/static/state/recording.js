// An open recording: its analysis, the user's edits and their history. These functions only compute.

import { corrected, NONE } from "./corrections.js";
import { sorted } from "./spans.js";

const NOTHING = [];
const MOST_SPARE_TABS = 8;
export const LONGEST_LABEL = 64;

/**
 * The edits of a recording that nobody has touched. `labels` are those that the user brought.
 * During a preview, `settled` holds the model and the thresholds that count.
 */
export const plainEdits = ({ analysis }) =>
  ({ model: analysis.results[0].model, thresholds: {}, corrections: {}, labels: NOTHING, confirmed: false, settled: null });

/** `origin.kind` is "file" for an upload, "item" for a batch's item, or "archive". */
export function newRecording(id, origin, analysis, models) {
  const edits = plainEdits({ analysis });
  const { start, duration } = analysis.audio;
  return {
    id,
    origin,
    analysis,
    range: { start, end: start + duration },
    found: Object.fromEntries(analysis.results.map(({ model, segments }) => [model, byLabel(segments)])),
    rules: Object.fromEntries(models.map(({ name, rules, sound_rules: more }) => [name, { ...rules, ...more }])),
    /** The named sounds that the archive has apart from the analysis. `found` has their segments. */
    sounds: NOTHING,
    /** Those of them that the user looks at, which is no edit. */
    soundLanes: NOTHING,
    families: Object.fromEntries(models.map(({ name, family }) => [name, family])),
    /** The segments at other thresholds, as the server has cut them so far. */
    cuts: [],
    edits,
    past: [],
    future: [],
    /** Edits with the same gesture, such as one drag of a slider, are one step of the history. */
    gesture: null,
    /** The edits that are safe: downloaded, or saved on the server. */
    kept: edits,
    selected: null,
    /** Where the playhead stood when the recording was last on show. */
    playhead: start,
    /** The user's own file, with what its analysis said of it. */
    copy: null,
    output: { frameRate: "", timecode: "", cut: "keep", label: null, cutFormat: "", sparesSpeech: true, warnings: [] },
  };
}

export function byLabel(segments) {
  const lanes = Object.create(null);
  for (const segment of segments) (lanes[segment.label] ??= []).push(segment);
  return lanes;
}

export const resultOf = ({ analysis, edits }) => analysis.results.find(({ model }) => model === edits.model);
export const labelsOf = (recording) =>
  [...new Set([...Object.keys(resultOf(recording).totals), ...recording.soundLanes, ...recording.edits.labels])];
export const correctionsOf = ({ edits }, label) => (Object.hasOwn(edits.corrections, label) ? edits.corrections[label] : NONE);
export const thresholdKey = ({ edits }, label) => `${edits.model}/${label}`;
export const isStored = ({ origin }) => origin.kind !== "file";
export const withoutPreview = (edits) => (edits.settled ? { ...edits, ...edits.settled, settled: null } : edits);

export function isEdited(recording) {
  const { model, thresholds, corrections, confirmed } = withoutPreview(recording.edits);
  return confirmed || Object.keys({ ...thresholds, ...corrections }).length > 0
    || (isStored(recording) && model !== plainEdits(recording).model);
}

/** A known label in any letter case, or else a new one. */
export function spellingOf(typed, known) {
  const name = typed.trim().replace(/\s+/g, " ");
  return known.find((label) => label.toLowerCase() === name.toLowerCase()) ?? name;
}

const ownThreshold = ({ rules, edits }, label) => rules[edits.model]?.[label]?.threshold;

export const thresholdOf = (recording, label) =>
  recording.edits.thresholds[thresholdKey(recording, label)] ?? ownThreshold(recording, label);

/** The rule's second threshold, or null. A threshold that the user chooses is the only one. */
export function sustainOf(recording, label) {
  const rule = recording.rules[recording.edits.model]?.[label];
  return rule?.threshold === thresholdOf(recording, label) ? rule?.sustain ?? null : null;
}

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
  return (label && labelsOf(recording).includes(label) && laneOf(recording, label).find((segment) => segment.start === start)) || null;
}

export function isUnsaved(recording) {
  if (!isStored(recording) && !isEdited(recording)) return false;
  if (recording.conflict || recording.stored?.sent.length) return true;
  const [now, kept] = [withoutPreview(recording.edits), withoutPreview(recording.kept)];
  return ["model", "thresholds", "corrections", "confirmed"].some((part) => now[part] !== kept[part]);
}

/** In a few words, whether the corrections are safe. Null if there are none. */
export function safetyOf(recording) {
  if (!isStored(recording)) return isEdited(recording) ? `Corrections ${isUnsaved(recording) ? "not " : ""}downloaded` : null;
  if (isUnsaved(recording)) return recording.saveProblem || recording.conflict ? "Not saved" : "Saving…";
  const { edits } = recording;
  if (edits.settled) return "Preview, not saved";
  if (isEdited({ ...recording, edits: { ...edits, confirmed: false } })) return "Corrections saved";
  return edits.confirmed ? "Saved as right" : null;
}

/** The edits with another model or other thresholds. For a stored recording, that is only a preview. */
function previewed(recording, changes) {
  const edits = { ...recording.edits, ...changes };
  if (!isStored(recording)) return edits;
  const { model, thresholds } = withoutPreview(recording.edits);
  const [before, after] = [{ ...recording, edits: { ...edits, model, thresholds } }, { ...recording, edits }];
  const isBack = edits.model === model && labelsOf(after).every((label) => thresholdOf(before, label) === thresholdOf(after, label));
  return isBack ? { ...edits, thresholds, settled: null } : { ...edits, settled: { model, thresholds } };
}

export const withThreshold = (recording, label, threshold) =>
  previewed(recording, { thresholds: { ...recording.edits.thresholds, [thresholdKey(recording, label)]: threshold } });

/** An item's model is a choice that its ZIP follows. In the archive it would rewrite the segments, so it is previewed. */
export function withModel(recording, model) {
  const { edits, origin } = recording;
  if (origin.archived) return previewed(recording, { model });
  return { ...edits, model, ...edits.settled && { thresholds: edits.settled.thresholds, settled: null } };
}

/** The ids of the oldest tabs, where there are too many that hold nothing but what the server has. */
export function spareTabs(recordings, shownId) {
  const isSpare = (recording) => recording.id !== shownId && recording.origin.kind !== "file"
    && (!recording.copy || recording.copy.uploaded) && !recording.past.length && !recording.future.length && !isUnsaved(recording)
    && !recording.stranded?.length;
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
