// A search of the archive: what its form holds, and what the server is asked for it.

import { parseAmount } from "./amounts.js";
import { asExample, textsIn } from "./examples.js";

/** The form's plain fields, each with the value that an address leaves out. */
export const FIELDS = { list: "recordings", name: "", corrected: "", sort: "name", label: "", like: "", unlike: "" };
/** A condition has a `label`, a `bound` ("min" or "max") and the `amount` as it was typed. */
export const NO_SEARCH = { ...FIELDS, conditions: [] };

/** For each list: its route, which is also where a reply has the rows, and what else it asks. */
export const LISTS = {
  recordings: { route: "recordings", parameters: ({ sort }) => ({ sort }) },
  segments: { route: "moments", parameters: segmentParameters },
  similar: { route: "similar", parameters: ({ like, unlike }) => ({ like: textsIn(like).map(asExample), unlike: textsIn(unlike).map(asExample) }) },
};

/** A sign that was typed with the amount, as in ">10", outweighs the chosen bound. */
export const meaningOf = ({ label, bound, amount }) => ({ label, bound, ...parseAmount(amount) });
const isGiven = ({ amount }) => /[^\s<>≤≥=]/.test(amount);

/** In a list of segments, the `min` and the `max` on each segment's own length. Other conditions are on its recording. */
export function lengthConditions({ list, label, conditions }) {
  const first = (wanted, ofLabel) => conditions.find((condition) => {
    const { bound, percent, seconds } = meaningOf(condition);
    // No segment lasts at most 0 s, so that asks for recordings without the label.
    const isLength = percent === undefined && !(bound === "max" && seconds === 0);
    return list === "segments" && bound === wanted && isLength && (!ofLabel || ofLabel === condition.label);
  });
  const min = first("min", label);
  return { min, max: first("max", label || min?.label) };
}

export const isOnLength = (condition, search) => Object.values(lengthConditions(search)).includes(condition);

function segmentParameters(search) {
  const { min, max } = lengthConditions(search);
  const seconds = (condition) => condition && meaningOf(condition).seconds;
  return { label: search.label || (min ?? max)?.label, min_length: seconds(min), max_length: seconds(max) };
}

/** The labels that a search may be about. */
export const labelsIn = ({ label, sort, conditions }) => [label, sort.replace(/%$/, ""), ...conditions.map((condition) => condition.label)];

/** Why the search cannot be made, or null. */
export function problemWith(search) {
  const { min_length: least, max_length: most } = segmentParameters(search);
  if (least > most) return `No segment lasts at least ${least} s and at most ${most} s. Change one of the two.`;
  const bad = search.conditions.find((condition) => isGiven(condition) && !parseAmount(condition.amount));
  return bad ? `“${bad.amount.trim()}” is not an amount. Type a time such as 10 s, 1:30 or 5 min, or a share up to 100%.` : null;
}

export function parametersOf(search) {
  const meant = search.conditions.filter((condition) => !isOnLength(condition, search) && isGiven(condition)).map(meaningOf);
  const bounds = (wanted) => meant.filter(({ bound }) => bound === wanted)
    .map(({ label, seconds, percent }) => `${label}:${seconds ?? `${percent}%`}`);
  const { name, corrected, list } = search;
  return { text: name.trim(), corrected, min: bounds("min"), max: bounds("max"), ...LISTS[list].parameters(search) };
}
