// The models side by side: what they are, and where they disagree. The user's edits play no part.

import { chooseModel } from "../actions/edits.js";
import { play } from "../actions/playback.js";
import { clock } from "../state/amounts.js";
import { disputed, length, total } from "../state/spans.js";
import { shownRecording, updatePart } from "../state/store.js";
import { choose, html, show } from "./dom.js";
import { revealLane } from "./place.js";

const FAMILIES = {
  neural: "a neural network",
  discriminative: "learns the border between the sounds",
  generative: "learns what each sound is like",
  hybrid: "a small model that learns both ways",
};
const LISTED = 6;
const SHORTEST_LISTED_S = 0.5;

/** Each model that has the label, with its own segments. */
function verdicts({ results }, found, label) {
  return results.filter(({ totals }) => label in totals)
    .map(({ model }) => ({ name: model, segments: found[model][label] ?? [] }));
}

/** For under a lane: a row for each other model, and one for the stretches in dispute. */
export function comparisonRows({ analysis, found, edits }, label) {
  const all = verdicts(analysis, found, label);
  if (all.length < 2) return [];
  const differences = { name: "disagree", segments: disputed(all.map((v) => v.segments)), disputed: true };
  return [...all.filter(({ name }) => name !== edits.model), differences];
}

function listenTo({ label, start, end }) {
  updatePart("choices", { others: true });
  play(start, end);
  revealLane(label);
}

function comparison(analysis, found, chosen, families, others) {
  if (!(analysis?.results.length > 1)) return null;
  const labels = Object.keys(analysis.results.find(({ model }) => model === chosen).totals);
  const row = ({ model, timing, totals }, index) => {
    const differences = labels.filter((label) => label in totals)
      .flatMap((label) => disputed([found[chosen][label] ?? [], found[model][label] ?? []]));
    return html`
      <tr key=${model}>
        <td class="name"><label>
          <input type="radio" name="model" value=${model} checked=${model === chosen} onChange=${() => chooseModel(model)} />
          ${" "}${model}${" "}
          <span class="muted">${[FAMILIES[families[model]], !index && "the usual choice"].filter(Boolean).join(", and ")}</span>
        </label></td>
        <td class="optional">${Math.round(timing.times_real_time).toLocaleString("en")}× real time</td>
        ${labels.map((label) => html`<td data-label=${label}>${label in totals ? clock(totals[label]) : "–"}</td>`)}
        <td class="optional">${model === chosen ? "–" : clock(total(differences))}</td>
      </tr>`;
  };
  const longest = labels
    .flatMap((label) => disputed(verdicts(analysis, found, label).map((v) => v.segments)))
    .filter((stretch) => length(stretch) >= SHORTEST_LISTED_S)
    .sort((a, b) => length(b) - length(a))
    .slice(0, LISTED);
  return html`
    <div class="row spread">
      <h3>Which model the lanes show</h3>
      <label><input id="show-others" type="checkbox" checked=${others} onChange=${choose("others")} /> Show the others under each lane</label>
    </div>
    <div class="scrolls"><table id="models" class="found">
      <thead><tr>
        <th>model</th><th class="optional">speed</th>
        ${labels.map((label) => html`<th>${label}</th>`)}
        <th class="optional">differs from ${chosen}</th>
      </tr></thead>
      <tbody>${analysis.results.map(row)}</tbody>
    </table></div>
    <div id="disputes" class="row">
      <span class="muted">${longest.length ? "They disagree longest on" : "No single disagreement lasts half a second."}</span>
      ${longest.map((stretch) => html`
        <button onClick=${() => listenTo(stretch)}>${stretch.label} at ${clock(stretch.start)}</button>`)}
    </div>`;
}

export function showComparison() {
  show("comparison", ({ choices }) => {
    const { analysis, found, edits, families } = shownRecording() ?? {};
    return [analysis, found, edits?.model, families, choices.others];
  }, comparison);
}
