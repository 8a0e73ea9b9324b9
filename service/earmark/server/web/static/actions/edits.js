// What the user does to the recording on show. All of it takes effect at once.

import { placement, replaced } from "../state/corrections.js";
import { correctionsOf, edited, laneOf, stepped, thresholdKey } from "../state/recording.js";
import { same } from "../state/spans.js";
import { shownRecording, state, update, updateRecording } from "../state/store.js";

/** The user is at work here, so a result that is still on its way must not take over. */
export const stay = () => update({ wanted: null });

function edit(change) {
  updateRecording(state.shown.id, (recording) => ({ cutProblem: null, ...change(recording) }));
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
export const revert = () => edit((recording) => edited(recording, { thresholds: {}, corrections: {} }));
export const chooseModel = (model) => edit((recording) => ({ ...edited(recording, { model }), selected: null }));

/** Puts a segment in place of `old`, if any. It swallows those that it overlaps. */
export function place(label, { start, end }, old = null) {
  const recording = shownRecording();
  const others = laneOf(recording, label).filter((segment) => !(old && same(segment, old)));
  const placed = placement(others, recording.range, { label, start, end });
  if (!placed || (old && same(placed.segment, old))) return;
  correct(label, old ? [old, ...placed.swallowed] : placed.swallowed, [placed.segment]);
}

export function setThreshold(label, threshold, gesture) {
  edit((recording) => {
    const thresholds = { ...recording.edits.thresholds, [thresholdKey(recording, label)]: threshold };
    return edited(recording, { thresholds }, gesture);
  });
}
