// The Archive's list "Similar": the examples, the hits to mark, and saving the marks as a label.

import { linkTo } from "../actions/address.js";
import { addFiles, mark, removeExample, saveAsLabel } from "../actions/examples.js";
import { clock } from "../state/amounts.js";
import { examplesIn, isFile, unmarked } from "../state/examples.js";
import { counted } from "../state/messages.js";
import { NO_SEARCH } from "../state/search.js";
import { state } from "../state/store.js";
import { byId, html, onFiles } from "./dom.js";
import { nameLink, playButton } from "./rows.js";

const SIDES = { like: "Right", unlike: "Wrong" };

function exampleRow(example, side) {
  const { name = "…", source } = state.archive.known[example.id] ?? {};
  const { start, end } = example;
  const stretch = !isFile(example) && start !== undefined && { ...example, name, source, label: "example" };
  return html`
    <li key=${example.text} class="row hit">
      <span class="badge">${SIDES[side].toLowerCase()}</span>
      ${stretch && playButton(stretch)}
      <span class="name">${stretch ? nameLink(stretch, stretch) : name}</span>
      ${start !== undefined && html`<span class="muted time">${clock(start)} to ${clock(end)}</span>`}
      <button class="icon" aria-label="Remove the example in ${name}" onClick=${() => removeExample(example, side)}>×</button>
    </li>`;
}

function saveForm(stored, airings, saved) {
  const submit = (event) => {
    event.preventDefault();
    saveAsLabel(byId("new-label").value.trim(), byId("with-airings")?.checked ? airings : []);
  };
  const link = saved && linkTo({ search: { ...NO_SEARCH, list: "segments", label: saved.label }, recording: null, segment: null });
  return html`
    <form class="row" aria-label="Save as label" onSubmit=${submit}>
      <input id="new-label" type="text" aria-label="Name of the label" placeholder="jingle" required pattern=".*\\S.*" maxlength="64" />
      <button id="save-label" disabled=${saved?.pending || !(stored || airings.length)}>Save as label</button>
      ${airings.length > 0 && html`
        <label><input id="with-airings" type="checkbox" defaultChecked /> with the ${counted(airings.length, "airing")} below</label>`}
      <span id="label-saved" class="muted" role="status">
        ${saved && !saved.pending && html`Saved ${counted(saved.stretches, "segment")} as <a href=${link}>${saved.label}</a>.`}
      </span>
    </form>`;
}

/** It keeps its height as marks are added, so that the list stays under the pointer. */
function panel(search, { found, saved }) {
  const [right, wrong] = [examplesIn(search.like), examplesIn(search.unlike)];
  const hits = found?.search.list === "similar" ? unmarked(found.rows, search) : [];
  const first = right.length && (state.archive.known[right[0].id]?.name ?? "…");
  return html`
    <div id="examples" class="stack examples">
      <div class="row">
        <button id="choose-example" class=${first ? "" : "primary"} onClick=${() => byId("example-files").click()}>Add an example file</button>
        <input id="example-files" type="file" multiple hidden onChange=${onFiles(addFiles)} />
        <span class="muted small grows">${first
          ? "Mark hits as right or wrong, and the list is ranked again."
          : "Or drop one here, of up to a minute. Or open a recording, select a stretch, and press “Find similar”."}</span>
      </div>
      ${right.length + wrong.length > 0 && html`
        <details>
          <summary class="name">Like ${first || "nothing yet"}: ${right.length} right, ${wrong.length} wrong</summary>
          <ul class="log">${[...right.map((x) => exampleRow(x, "like")), ...wrong.map((x) => exampleRow(x, "unlike"))]}</ul>
        </details>
        ${saveForm(!right.every(isFile), hits.filter(({ label }) => label === "airing"), saved)}`}
      ${found?.unsearched > 0 && html`
        <p id="unsearched" class="notice">
          ${counted(found.unsearched, "recording")} could not be searched. They need to be indexed again, with the example’s model.
        </p>`}
    </div>`;
}

function table(rows) {
  const markButton = (hit, side, text) => html`
    <button class="mark" aria-label="${text}: ${clock(hit.start)} in ${hit.name}" onClick=${() => mark(hit, side)}>${text}</button>`;
  // By place, so that the focus stays where the next hit comes to stand.
  const row = (hit, place) => html`
    <tr key=${place}>
      <td class="name"><div class="row hit">
        ${playButton({ ...hit, label: "hit" })}
        <span>${nameLink(hit, hit)} ${hit.label === "airing" && html`<span class="badge">airing</span>`}</span>
      </div></td>
      <td data-label="at">${clock(hit.start)}</td>
      <td data-label="lasts">${clock(hit.duration)}</td>
      <td class="amount style-0" data-label="similarity">
        ${hit.similarity.toFixed(2)} <span class="bar" style=${{ "--share": `${100 * hit.similarity}%` }} />
      </td>
      <td>${Object.entries(SIDES).map(([side, text]) => markButton(hit, side, text))}</td>
    </tr>`;
  return html`
    <table id="archive-rows" class="found">
      <thead><tr><th>recording</th><th>at</th><th>lasts</th><th>similarity</th><th>is it the sound?</th></tr></thead>
      <tbody>${unmarked(rows, state.address.search).map(row)}</tbody>
    </table>`;
}

export const SIMILAR = { title: "Similar", noun: "hit", order: () => null, panel, table, isAsked: ({ like }) => Boolean(like) };

/** While this list is on show, a dropped file is an example. */
export function bindExampleDrops() {
  document.addEventListener("drop", (event) => {
    const { view, search } = state.address;
    if (view !== "archive" || search.list !== "similar" || !event.dataTransfer.files.length) return;
    event.preventDefault();
    event.stopPropagation();
    document.body.classList.remove("dragging");
    addFiles([...event.dataTransfer.files]);
  }, { capture: true });
}
