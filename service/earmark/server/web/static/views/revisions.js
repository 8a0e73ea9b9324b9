// The revisions of the open recording, and the archive's corrections whose sound is gone.

import { exportRevision, restore, showMoreDetached, showOlder } from "../actions/revisions.js";
import { clock } from "../state/amounts.js";
import { isUnsaved } from "../state/recording.js";
import { choose, html, show } from "./dom.js";
import { formatOptions } from "./formats.js";

const KINDS = { corrected: "Corrected", confirmed: "Right as it is", reverted: "Reverted", restored: "Restored" };

const dateOf = ({ saved_at: time }) =>
  (time ? new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" }) : "date unknown");
const totalsOf = ({ totals }) =>
  Object.entries(totals).filter(([, seconds]) => seconds).map(([label, seconds]) => `${label} ${clock(seconds)}`).join(" · ");

export function historyPanel(recording) {
  const { revisions, more } = recording.history;
  const row = (revision, index) => {
    const { id, kind, model, applied, set_aside: aside } = revision;
    const isCurrent = applied || (!index && kind === "reverted");
    return html`
      <li key=${id}>
        <span>${KINDS[kind]} · ${dateOf(revision)}</span>
        <span class="muted name grows">${[model, totalsOf(revision) || "no segments"].filter(Boolean).join(" · ")}</span>
        ${aside?.length > 0 && html`<span class="badge">${applied ? "partly " : ""}set aside</span>`}
        ${isCurrent ? html`<span class="badge">current</span>` : html`
          <button class="quiet" disabled=${isUnsaved(recording)} onClick=${() => restore(recording, revision)}>Restore</button>`}
      </li>`;
  };
  return html`
    <div id="history" class="history small" role="group" aria-label="History">
      ${revisions?.length ? html`<ol class="log">${revisions.map(row)}</ol>`
        : html`<p class="muted">${revisions ? "Nothing has been saved yet. Every save will be listed here." : "Loading…"}</p>`}
      ${more && html`<button class="quiet" onClick=${() => showOlder(recording)}>Show older</button>`}
    </div>`;
}

function detachedCard({ revisions, more }, format) {
  const row = (revision) => html`
    <li key=${revision.id}>
      <span class="name">${revision.name || "An unknown recording"}</span>
      <span class="muted name grows">
        ${dateOf(revision)} · gone: ${revision.set_aside.map((span) => span.map((time) => clock(time)).join(" to ")).join(", ")}
      </span>
      <button class="quiet" onClick=${() => exportRevision(revision)}>Download</button>
    </li>`;
  return html`
    <section id="detached" class="card">
      <div class="row spread">
        <h2>Corrections whose sound is gone</h2>
        <label class="row muted">Format
          <select id="detached-format" value=${format} onChange=${choose("format")}>${formatOptions()}</select>
        </label>
      </div>
      <p class="muted small">Their files were changed or removed. They apply again as soon as their sound is indexed.</p>
      <ol class="log">${revisions.map(row)}</ol>
      ${more && html`<button onClick=${showMoreDetached}>Show more</button>`}
    </section>`;
}

export function showDetached() {
  show("detached-card", ({ address, detached, choices }) => [address.view, detached, choices.format], (view, detached, format) =>
    view === "archive" && detached.revisions.length > 0 && detachedCard(detached, format));
}
