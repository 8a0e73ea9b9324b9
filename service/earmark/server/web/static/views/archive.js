// The Archive view: the search, and the recordings or segments that it found.

import { changeSearch, refreshArchive, showMore } from "../actions/archive.js";
import { segmentKey } from "../actions/playback.js";
import { archiveId } from "../state/address.js";
import { clock } from "../state/amounts.js";
import { counted } from "../state/messages.js";
import { isOnLength, meaningOf } from "../state/search.js";
import { state } from "../state/store.js";
import { html, show, styleOf } from "./dom.js";
import { nameLink, playButton } from "./rows.js";
import { SIMILAR } from "./similar.js";
import { soundOptions, unsearchedNotice } from "./sounds.js";

const LISTS = {
  recordings: { title: "Recordings", noun: "recording", order: recordingsOrder, table: recordingsTable },
  segments: { title: "Segments", noun: "segment", order: segmentsOrder, table: segmentsTable },
  similar: SIMILAR,
};
const CORRECTED = [["", "Corrected or not"], ["true", "Only corrected"], ["false", "Only uncorrected"]];

const options = (pairs) => pairs.map(([value, text]) => html`<option value=${value}>${text}</option>`);
const chosen = (name) => ({ target }) => changeSearch({ [name]: target.value });

function conditionRow(condition, index, search, labels, sounds) {
  const { conditions } = search;
  const change = (changes, field) => changeSearch({ conditions: conditions.with(index, { ...condition, ...changes }) }, field);
  const unsigned = condition.amount.replace(/^\s*[<>≤≥]=?\s*/, "");
  return html`
    <div class="row condition" role="group" aria-label="Condition ${index + 1}">
      <span class="subject muted">${isOnLength(condition, search) ? "The segment is" : "The recording has"}</span>
      <select aria-label="Label" value=${condition.label} onChange=${({ target }) => change({ label: target.value })}>
        ${options([...new Set([...labels, ...sounds.includes(condition.label) ? [] : [condition.label]])].map((label) => [label, label]))}
        ${soundOptions(sounds, labels)}
      </select>
      <select aria-label="Bound" value=${meaningOf(condition).bound}
        onChange=${({ target }) => change({ bound: target.value, amount: unsigned })}>
        ${options([["min", "at least"], ["max", "at most"]])}
      </select>
      <input type="text" aria-label="Amount" placeholder="10 s, 1:30, 30%" value=${condition.amount}
        onInput=${({ target }) => change({ amount: target.value }, `amount ${index}`)} />
      <button type="button" class="icon" aria-label="Remove this condition"
        onClick=${() => changeSearch({ conditions: conditions.toSpliced(index, 1) })}>×</button>
    </div>`;
}

function recordingsOrder({ sort }, labels, sounds) {
  const orders = [
    ["name", "By name"], ["date", "Newest first"], ["duration", "Longest first"],
    ...labels.flatMap((l) => [[l, `Most ${l}`], [`${l}%`, `Largest share of ${l}`]]),
  ];
  return html`
    <select id="archive-sort" aria-label="Order" value=${sort} onChange=${chosen("sort")}>
      ${options(orders)}
      ${soundOptions(sounds, labels, (sound) => `Most ${sound}`)}
    </select>`;
}

function segmentsOrder({ label }, labels, sounds) {
  return html`
    <select id="segment-label" aria-label="Label of the segments" value=${label} onChange=${chosen("label")}>
      ${options([["", "Longest segments"], ...labels.map((l) => [l, `Longest ${l}`])])}
      ${soundOptions(sounds, labels, (sound) => `Longest ${sound}`)}
    </select>`;
}

function searchForm(search, labels, sounds) {
  const { list, name, corrected, conditions } = search;
  const label = (list === "segments" && search.label) || labels[0];
  const add = () => changeSearch({ conditions: [...conditions, { label, bound: "min", amount: "" }] });
  const submit = (event) => {
    event.preventDefault();
    refreshArchive();
  };
  const listButton = ([value, { title }]) => html`
    <button type="button" id="find-${value}" aria-pressed=${list === value} onClick=${() => changeSearch({ list: value })}>
      ${title}
    </button>`;
  return html`
    <form class="stack" role="search" onSubmit=${submit}>
      <div class="row">
        <div class="switch" role="group" aria-label="What to list">${Object.entries(LISTS).map(listButton)}</div>
        <input id="archive-name" class="grows" type="search" aria-label="Name" placeholder="Part of a name" maxlength="255"
          value=${name} onInput=${({ target }) => changeSearch({ name: target.value }, "name")} />
        ${LISTS[list].order(search, labels, sounds)}
        <select id="archive-corrected" aria-label="Corrections" value=${corrected} onChange=${chosen("corrected")}>
          ${options(CORRECTED)}
        </select>
        <button id="add-condition" type="button" disabled=${!labels.length} onClick=${add}>Add a condition</button>
      </div>
      ${conditions.map((condition, index) => conditionRow(condition, index, search, labels, sounds))}
    </form>`;
}

function recordingsTable(rows, labels) {
  const total = ({ totals, duration }, label, index) => html`
    <td class="amount ${styleOf(index)} ${totals[label] ? "" : "none"}" data-label=${label}>
      ${totals[label] ? clock(totals[label]) : "–"}
      <span class="bar" style=${{ "--share": `${(100 * (totals[label] ?? 0)) / duration}%` }} />
    </td>`;
  return html`
    <table id="archive-rows" class="found">
      <thead><tr><th>recording</th><th>length</th>${labels.map((label) => html`<th>${label}</th>`)}</tr></thead>
      <tbody>${rows.map((row) => html`
        <tr key=${row.id} aria-current=${archiveId(row.id) === state.shown?.id}>
          <td class="name">${nameLink(row)} ${row.corrected && html`<span class="badge">corrected</span>`}</td>
          <td data-label="length">${clock(row.duration)}</td>
          ${labels.map((label, index) => total(row, label, index))}
        </tr>`)}
      </tbody>
    </table>`;
}

function segmentsTable(rows, usual) {
  const labels = [...new Set([...usual, ...rows.map(({ label }) => label)])];
  const row = (segment) => {
    const { label, start, duration } = segment;
    return html`
      <tr key=${segmentKey(segment)}>
        <td class="name"><div class="row hit">
          ${playButton(segment)}
          ${nameLink(segment, segment)}
        </div></td>
        <td><span class="row tag ${styleOf(labels.indexOf(label))}"><span class="swatch" />${label}</span></td>
        <td data-label="at">${clock(start)}</td>
        <td data-label="lasts">${clock(duration)}</td>
      </tr>`;
  };
  return html`
    <table id="archive-rows" class="found">
      <thead><tr><th>recording</th><th>label</th><th>at</th><th>lasts</th></tr></thead>
      <tbody>${rows.map(row)}</tbody>
    </table>`;
}

function summary({ search, rows, more }, empty) {
  if (rows.length) return `${more ? "The first " : ""}${counted(rows.length, LISTS[search.list].noun)}`;
  if (!empty) return LISTS[search.list].isAsked?.(search) !== false && "Nothing matches this search.";
  return html`The archive is empty. To fill it, run <code>earmark index FOLDER</code> on the server.${state.key && html` Add <code>--key</code> and your API key, since each key has an archive of its own.`}`;
}

const card = ({ labels, sounds, empty, found, problem, loading }, search) => html`
  <h2>Archive</h2>
  ${searchForm(search, labels, sounds)}
  ${LISTS[search.list].panel?.(search, state.archive)}
  ${problem && html`
    <div id="archive-problem" class="notice error row" role="alert">
      <span class="name grows">${problem}</span>
      <button onClick=${refreshArchive}>Try again</button>
    </div>`}
  ${found && found.search.list !== "similar" && unsearchedNotice(found.unsearched)}
  <p id="archive-summary" class="muted small" role="status">${found ? summary(found, empty) : loading && "Searching…"}</p>
  ${found?.rows.length > 0 && html`
    <div class="scrolls" aria-busy=${loading}>
      ${LISTS[found.search.list].table(found.rows, labels)}
    </div>`}
  ${found?.more && html`<button id="archive-more" onClick=${showMore}>Show more</button>`}`;

export function showArchive() {
  show("archive-card", ({ archive, address, shown, playback }) => [archive, address.search, shown, playback.segment], card);
}
