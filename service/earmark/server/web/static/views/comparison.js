// The models side by side: their timings, and where they disagree. The user's edits play no part.

import { chooseModel } from "../actions/edits.js";
import { play } from "../actions/playback.js";
import { disputed, length, total } from "../state/spans.js";
import { shownRecording, updatePart } from "../state/store.js";
import { clock, html, show } from "./dom.js";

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

function visit({ start, end }) {
  updatePart("choices", { others: true });
  play(start, end);
}

function comparison(analysis, found, chosen) {
  if (!(analysis?.results.length > 1)) return null;
  const labels = Object.keys(analysis.results.find(({ model }) => model === chosen).totals);
  const row = ({ model, timing, totals }) => {
    const differences = labels.filter((label) => label in totals)
      .flatMap((label) => disputed([found[chosen][label] ?? [], found[model][label] ?? []]));
    return html`
      <tr key=${model}>
        <td><label>
          <input type="radio" name="model" value=${model} checked=${model === chosen} onChange=${() => chooseModel(model)} />
          ${" "}${model}
        </label></td>
        <td class="optional">${(timing.inference_ms + timing.segmentation_ms).toFixed(1)} ms</td>
        <td class="optional">${Math.round(timing.times_real_time).toLocaleString("en")}× real time</td>
        ${labels.map((label) => html`<td>${label in totals ? clock(totals[label]) : "–"}</td>`)}
        <td class="optional">${model === chosen ? "–" : clock(total(differences))}</td>
      </tr>`;
  };
  const longest = labels
    .flatMap((label) => disputed(verdicts(analysis, found, label).map((v) => v.segments)))
    .filter((stretch) => length(stretch) >= SHORTEST_LISTED_S)
    .sort((a, b) => length(b) - length(a))
    .slice(0, LISTED);
  return html`
    <h3>What each model found</h3>
    <div class="scrolls"><table id="models">
      <thead><tr>
        <th>model</th><th class="optional">inference</th><th class="optional">speed</th>
        ${labels.map((label) => html`<th>${label}</th>`)}
        <th class="optional">differs from ${chosen}</th>
      </tr></thead>
      <tbody>${analysis.results.map(row)}</tbody>
    </table></div>
    <div id="disputes" class="row">
      <span class="muted">${longest.length ? "They disagree longest on" : "They agree to within half a second."}</span>
      ${longest.map((stretch) => html`
        <button onClick=${() => visit(stretch)}>${stretch.label} at ${clock(stretch.start)}</button>`)}
    </div>`;
}

export function showComparison() {
  show("comparison", () => {
    const { analysis, found, edits } = shownRecording() ?? {};
    return [analysis, found, edits?.model];
  }, comparison);
}
