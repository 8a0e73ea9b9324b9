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

/** In a list of segments, the condition on each segment's own length. The others are on its recording. */
export function lengthCondition({ list, label, conditions }) {
  if (list !== "segments") return undefined;
  return conditions.find((condition) => {
    const { bound, percent } = meaningOf(condition);
    return bound === "min" && percent === undefined && (!label || label === condition.label);
  });
}

function segmentParameters(search) {
  const own = lengthCondition(search);
  return { label: search.label || own?.label, min_length: own && meaningOf(own).seconds };
}

/** Why the search cannot be made, or null. */
export function problemWith({ conditions }) {
  const bad = conditions.find((condition) => isGiven(condition) && !parseAmount(condition.amount));
  return bad ? `“${bad.amount.trim()}” is not an amount. Type a time such as 10 s, 1:30 or 5 min, or a share up to 100%.` : null;
}

export function parametersOf(search) {
  const own = lengthCondition(search);
  const meant = search.conditions.filter((condition) => condition !== own && isGiven(condition)).map(meaningOf);
  const bounds = (wanted) => meant.filter(({ bound }) => bound === wanted)
    .map(({ label, seconds, percent }) => `${label}:${seconds ?? `${percent}%`}`);
  const { name, corrected, list } = search;
  return { text: name.trim(), corrected, min: bounds("min"), max: bounds("max"), ...LISTS[list].parameters(search) };
}
