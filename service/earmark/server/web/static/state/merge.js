// Two writers' changes to one recording, brought together.
//
// A label is either there at a time or not. So where both writers changed the same stretch, they
// changed it alike, and each one's changes can be applied to the other's segments without a loser.

import { steered } from "./corrections.js";
import { byLabel, correctionsOf, laneOf } from "./recording.js";
import { subtract, united } from "./spans.js";

/** For each label that differs, the stretches that were `added` and those that were `removed`. */
export function changesBetween(before, after) {
  const [old, now] = [byLabel(before), byLabel(after)];
  const changes = Object.keys({ ...old, ...now }).map((label) => [label, {
    added: subtract(now[label] ?? [], old[label] ?? []),
    removed: subtract(old[label] ?? [], now[label] ?? []),
  }]);
  return Object.fromEntries(changes.filter(([, { added, removed }]) => added.length || removed.length));
}

/** The recording's edits, corrected further so that each label's lane becomes `targetOf(lane, label)`. */
export function editsTowards(recording, labels, targetOf) {
  const corrections = { ...recording.edits.corrections };
  for (const label of labels) {
    const [own, lane] = [correctionsOf(recording, label), laneOf(recording, label)];
    const next = steered(own, lane, targetOf(lane, label));
    if (next !== own) corrections[label] = next;
  }
  return { ...recording.edits, corrections };
}

export function editsWith(recording, changes) {
  return editsTowards(recording, Object.keys(changes), (lane, label) =>
    united([...subtract(lane, changes[label].removed), ...changes[label].added]));
}

/** Someone else's changes go into every step of the history, so that Undo takes back only the user's. */
export function rebased(recording, changes) {
  const carried = (edits) => editsWith({ ...recording, edits }, changes);
  return { edits: carried(recording.edits), past: recording.past.map(carried), future: recording.future.map(carried) };
}
