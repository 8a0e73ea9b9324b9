// Versions of a stored recording: the user's, the server's, and drafts. Two are never blended.
//
// A version is a `model` with its `segments`. It is `own` if those are what the model found, and
// `confirmed` if the user has said that this is right. Of an archived recording's named sounds it
// holds only those that differ from the model's, and lists them as `sounds`.

import { NONE, steered } from "./corrections.js";
import { byLabel, edited, isUnsaved, laneOf, plainEdits, resultOf, segmentsOf, withoutPreview } from "./recording.js";
import { sorted, subtract, united } from "./spans.js";

/** Short enough to keep several with each draft. */
function hash(text) {
  let [low, high] = [0x811c9dc5, text.length];
  for (let index = 0; index < text.length; index++) {
    low = Math.imul(low ^ text.charCodeAt(index), 0x01000193);
    high = Math.imul(high ^ low, 0x5bd1e995) ^ (high >>> 15);
  }
  return `${low >>> 0}-${high >>> 0}`;
}

const timesOf = (segments = []) => segments.map(({ label, start, end }) => `${label} ${start} ${end}`).sort().join();
const ownSegments = ({ found }, model) => Object.values(found[model]).flat();

export const digestOf = ({ model, segments, confirmed, sounds = [] }) => hash(`${model} ${confirmed} ${timesOf(segments)}${sounds}`);
const soundOf = ({ audio: { start, duration }, peaks }) => hash(`${start} ${duration} ${peaks?.values}`);

/** What a save would store. A preview is no part of it. */
export function versionOf(recording) {
  const edits = withoutPreview(recording.edits);
  const [{ model }, settled] = [edits, { ...recording, edits }];
  const sounds = recording.sounds.filter((sound) => timesOf(laneOf(settled, sound)) !== timesOf(recording.found[model][sound]));
  const counts = ({ label }) => sounds.includes(label) || !recording.sounds.includes(label);
  const segments = segmentsOf(settled).filter(counts);
  const own = model === plainEdits(recording).model && timesOf(segments) === timesOf(ownSegments(recording, model).filter(counts));
  return { model, segments, own, confirmed: own && edits.confirmed, ...sounds.length > 0 && { sounds } };
}

/** The body of a save. It has every named sound, since the server empties one that was corrected and is now left out. */
export function bodyOf(recording, { model, segments, confirmed, sounds = [] }) {
  if (recording.origin.kind === "item") return { segments, confirmed, model };
  const untouched = recording.sounds.filter((sound) => !sounds.includes(sound)).flatMap((sound) => recording.found[model][sound] ?? []);
  return { segments: [...segments, ...untouched], confirmed, sounds };
}

/** The edits under which the lanes show just these segments. A named sound that is not mentioned is the model's. */
export function editsFor(recording, { model, segments, confirmed = false, labels = [], sounds = [] }) {
  const lanes = byLabel(segments);
  const chosen = { ...plainEdits(recording), model, confirmed };
  const known = Object.keys(resultOf({ ...recording, edits: chosen }).totals);
  const plain = { ...chosen, labels: [...new Set([...labels, ...sounds, ...Object.keys(lanes)])].filter((label) => !known.includes(label)) };
  const corrections = [...known, ...plain.labels]
    .map((label) => [label, steered(NONE, recording.found[model][label] ?? [], lanes[label] ?? [])]);
  return { ...plain, corrections: Object.fromEntries(corrections.filter(([, own]) => own !== NONE)) };
}

/** A new recording as the server has it: with the `etag` and, if it is corrected, the `result`. */
export function asStored(plain, etag, result, draftKey) {
  const shown = result ? editsFor(plain, { ...result, labels: Object.keys(result.totals) }) : plain.edits;
  // Marking where a new label is absent also makes a recording corrected, but vouches for nothing else.
  const confirmed = Boolean(result) && !shown.labels.length && versionOf({ ...plain, edits: shown }).own;
  const edits = { ...shown, confirmed };
  return {
    ...plain,
    edits,
    kept: edits,
    /** `sent` are the digests of saves whose replies never came, so the server may have any of them. */
    stored: { etag, digest: digestOf(versionOf({ ...plain, edits })), sent: [] },
    sound: soundOf(plain.analysis),
    draftKey,
    /** The labels in which the server's version differs, while the user has not chosen one. */
    conflict: null,
    /** The keys of other tabs' drafts, which wait their turn. */
    drafts: [],
    /** Drafts that were made on other sound. */
    stranded: [],
    /** The revisions, while the user has their list open. */
    history: null,
  };
}

/** `bases` are the digests of the versions that this one may replace unasked. */
export function draftOf(recording) {
  const { draftKey: key, sound, stored, conflict, analysis: { audio } } = recording;
  return { key, audio, sound, bases: conflict ? [] : [stored.digest, ...stored.sent], version: versionOf(recording) };
}

function differingLabels(these, those) {
  const [a, b] = [byLabel(these.segments), byLabel(those.segments)];
  const stateOf = ({ sounds }, lanes, label) => `${Boolean(sounds?.includes(label))} ${timesOf(lanes[label])}`;
  return [...new Set([...Object.keys({ ...a, ...b }), ...these.sounds ?? [], ...those.sounds ?? []])]
    .filter((label) => stateOf(these, a, label) !== stateOf(those, b, label));
}

/** The recording, which has nothing unsaved, with a draft: as an edit, as a question, or set aside. */
export function resumed(recording, draft) {
  const { version, bases } = draft;
  const sameSound = draft.sound === recording.sound;
  if (!sameSound && !version.own) return { ...recording, stranded: [...recording.stranded, draft] };
  if (!sameSound && version.confirmed) return recording;
  // Going back to the model means the model as it is now.
  const reverts = version.own && !version.confirmed;
  const model = recording.found[version.model] ? version.model : plainEdits(recording).model;
  const edits = reverts ? plainEdits(recording) : editsFor(recording, { ...version, model });
  const mine = versionOf({ ...recording, edits });
  if (digestOf(mine) === recording.stored.digest) return recording;
  if (sameSound && bases.includes(recording.stored.digest)) return { ...recording, ...edited(recording, edits) };
  return { ...recording, edits, past: [], future: [], conflict: differingLabels(mine, versionOf(recording)) };
}

/** The open recording, once the server has been found to have `fresh`. */
export function refreshed(recording, fresh) {
  const draft = draftOf(recording);
  const sameSound = recording.sound === fresh.sound;
  const isKnown = [...draft.bases, digestOf(draft.version)].includes(fresh.stored.digest);
  if (isKnown && sameSound && JSON.stringify(recording.found) === JSON.stringify(fresh.found)) {
    const unchanged = !recording.conflict && fresh.stored.digest === recording.stored.digest;
    return { ...recording, stored: fresh.stored, kept: unchanged ? recording.kept : fresh.kept, conflict: null };
  }
  // The history ends here, because a step back would overwrite what someone else did.
  const { range, copy, origin, selected, playhead, draftKey, drafts, stranded, output, history } = recording;
  const soundLanes = recording.soundLanes.filter((sound) => fresh.sounds.includes(sound));
  const next = { ...fresh, drafts, stranded, output, history, soundLanes, ...sameSound && { range, copy, origin, selected, playhead } };
  const taken = isUnsaved(recording) ? resumed(next, draft) : next;
  return taken.stranded === stranded ? { ...taken, draftKey } : taken;
}

/** Earmark 0.2 kept, for each label, the stretches that were `added` and `removed`, but not what from. */
export function draftOfChanges(recording, changes) {
  const stored = versionOf(recording);
  const lanes = byLabel(stored.segments);
  let fits = true;
  for (const [label, { added, removed }] of Object.entries(changes)) {
    const lane = lanes[label] ?? [];
    fits &&= !subtract(removed, lane).length && timesOf(subtract(added, lane)) === timesOf(added);
    lanes[label] = united([...subtract(lane, removed), ...added]);
  }
  const segments = sorted(Object.values(lanes).flat());
  const draft = { ...draftOf(recording), version: { ...stored, segments, own: false, confirmed: false } };
  const end = segments.reduce((latest, segment) => Math.max(latest, segment.end), 0);
  const outside = end > recording.range.end + 0.001 && { sound: null, audio: { ...draft.audio, duration: end } };
  return { ...draft, ...!fits && { bases: [] }, ...outside };
}
