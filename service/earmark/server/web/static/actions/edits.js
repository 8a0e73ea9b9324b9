// What the user does to the recording on show. All of it takes effect at once.

import { placement, replaced } from "../state/corrections.js";
import {
  correctionsOf, edited, isStored, labelsOf, laneOf, plainEdits, spellingOf, stepped, withModel, withoutPreview, withThreshold,
} from "../state/recording.js";
import { withLanesFor } from "../state/sounds.js";
import { same } from "../state/spans.js";
import { shownRecording, state, update, updateRecording } from "../state/store.js";

/** The user is at work here, so a result that is still on its way must not take over. */
export const stay = () => update({ wanted: null });

function edit(change) {
  updateRecording(state.shown.id, (recording) => {
    // The next edit may be one that the server takes.
    const retried = recording.saveProblem?.lasting && { saveProblem: null, refusals: 0 };
    return { cutProblem: null, ...retried, ...change(recording) };
  });
  stay();
}

function correct(label, gone, added) {
  edit((recording) => {
    const own = replaced(correctionsOf(recording, label), gone, added);
    const corrections = { ...recording.edits.corrections, [label]: own };
    return { ...edited(recording, { corrections }), selected: added[0] ?? null };
  });
}

export const select = (selected) => updateRecording(state.shown.id, () => ({ selected }));
export const undo = () => edit((recording) => stepped(recording, "past", "future"));
export const redo = () => edit((recording) => stepped(recording, "future", "past"));
export const remove = (segment) => correct(segment.label, [segment], []);
export const chooseModel = (model) => edit((recording) => ({ ...edited(recording, withModel(recording, model)), selected: null }));
export const keepPreview = () => edit((recording) => edited(recording, { settled: null }));
export const discardPreview = () => edit((recording) => edited(recording, withoutPreview(recording.edits)));
export const confirmAsItIs = () => edit((recording) => edited(recording, { confirmed: true }));

export const revert = () => edit((recording) =>
  edited(recording, { ...plainEdits(recording), ...!isStored(recording) && { model: recording.edits.model } }));

/** Adds a lane. It is empty, unless the archive has a named sound that is called so. */
export function addLabel(typed) {
  const [shown, { sounds }] = [labelsOf(shownRecording()), shownRecording()];
  const label = spellingOf(typed, [...shown, ...sounds]);
  if (!label || shown.includes(label)) return;
  edit((recording) =>
    (sounds.includes(label) ? withLanesFor(recording, [label]) : edited(recording, { labels: [...recording.edits.labels, label] })));
}

/** Puts a segment in place of `old`, if any. It swallows those that it overlaps. */
export function place(label, { start, end }, old = null) {
  const recording = shownRecording();
  const others = laneOf(recording, label).filter((segment) => !(old && same(segment, old)));
  const placed = placement(others, recording.range, { label, start, end });
  if (!placed || (old && same(placed.segment, old))) return;
  correct(label, old ? [old, ...placed.swallowed] : placed.swallowed, [placed.segment]);
}

export const setThreshold = (label, threshold, gesture) =>
  edit((recording) => edited(recording, withThreshold(recording, label, threshold), gesture));
