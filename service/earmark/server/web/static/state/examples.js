// The examples of a search by example. An address holds each side's as texts with spaces between.

import { clock } from "./amounts.js";

const [SHORTEST_S, LONGEST_S] = [0.5, 60];
export const MOST_EXAMPLES = 100;

const rounded = (seconds) => Number(seconds.toFixed(3));
export const textsIn = (field) => field.split(" ").filter(Boolean);
export const isFile = ({ id }) => id.startsWith("file-");

/** `id` is a recording's, or the key of one of the user's files. A whole file has no `start`. */
export function exampleIn(text) {
  const [, id, start, end] = /^(.*?)(?:#t=([\d.]+),([\d.]+))?$/.exec(text);
  return start ? { text, id, start: Number(start), end: Number(end) } : { text, id };
}

export const examplesIn = (field) => textsIn(field).map(exampleIn);
export const textOf = ({ id, start, end }) => (start === undefined ? id : `${id}#t=${rounded(start)},${rounded(end)}`);

/** What a search can take of a mark. A hit may be longer than an example may. */
export function asExample(text) {
  const { id, start, end } = exampleIn(text);
  const excess = (end - start - LONGEST_S) / 2;
  return excess > 0 ? textOf({ id, start: start + excess, end: end - excess }) : text;
}

/** Why this stretch cannot be an example, or null. */
export function problemWithStretch({ start, end }) {
  if (rounded(end - start) < SHORTEST_S) return "Select at least half a second.";
  return rounded(end - start) > LONGEST_S ? `The stretch lasts ${clock(end - start)}. Select a minute at most.` : null;
}

/** All of a short recording, or else five seconds from the playhead. */
export function usualStretch(range, playhead) {
  if (range.end - range.start <= LONGEST_S) return range;
  const start = Math.min(playhead, range.end - 5);
  return { start, end: start + 5 };
}

/** The hits that are not, for the most part, among the examples. */
export function unmarked(hits, { like, unlike }) {
  const marks = examplesIn(`${like} ${unlike}`);
  const shared = (a, b) => Math.min(a.end, b.end) - Math.max(a.start, b.start);
  return hits.filter((hit) => !marks.some((mark) => mark.id === hit.id && 2 * shared(mark, hit) > hit.end - hit.start));
}

/** By recording, the stretches in which a label is present and those in which it is absent. */
export function marksOf(right, wrong) {
  const marks = new Map();
  for (const [side, examples] of [["present", right], ["absent", wrong]]) {
    for (const { id, start, end } of examples.filter((example) => !isFile(example) && example.start !== undefined)) {
      if (!marks.has(id)) marks.set(id, { present: [], absent: [] });
      marks.get(id)[side].push([start, end]);
    }
  }
  return marks;
}
