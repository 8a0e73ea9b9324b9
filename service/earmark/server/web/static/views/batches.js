// The list of batches, and the items of the open one.

import { isPlainClick, linkTo, visit } from "../actions/address.js";
import {
  cancelBatch, countOf, deleteBatch, downloadBatch, nameOf, refreshBatches, renameBatch, retryBatch,
} from "../actions/batches.js";
import { itemId, showing } from "../state/address.js";
import { inPlainWords } from "../state/messages.js";
import { state, updatePart } from "../state/store.js";
import { choose, html, show } from "./dom.js";
import { formatOptions } from "./formats.js";

const focusOnce = (input) => input?.select();
const rename = (renaming) => updatePart("batches", { renaming });

/** An open batch's name is still its link, to copy or to open in another tab. A plain click folds it. */
function collapse(event) {
  if (!isPlainClick(event)) return;
  event.preventDefault();
  visit({ batch: null, recording: null, segment: null });
}

function itemRow(batch, { index, name, state: progress, error, waiting, corrected }) {
  const id = itemId(batch.id, index);
  return html`
    <li key=${index} aria-current=${id === state.shown?.id}>
      <span class="name">
        ${progress === "done" ? html`<a class="opens" href=${linkTo(showing(id))}>${name}</a>` : name}
      </span>
      ${corrected && html`<span class="badge">corrected</span>`}
      <span class=${error ? "failed" : "muted"}>
        ${error ? `failed: ${inPlainWords(error)}` : waiting ? `waiting: ${inPlainWords(waiting)}` : progress}
      </span>
    </li>`;
}

function nameForm(batch) {
  const submit = (event) => {
    event.preventDefault();
    renameBatch(batch, event.target.elements.title.value.trim());
  };
  return html`
    <form class="row" onSubmit=${submit} onKeyDown=${({ key }) => key === "Escape" && rename(null)}>
      <input name="title" type="text" aria-label="Name of the batch" defaultValue=${nameOf(batch)} ref=${focusOnce}
        required pattern=".*\\S.*" maxlength="200" />
      <button>Save</button>
    </form>`;
}

function batchRow(batch, { openId, items, itemPages, renaming }) {
  const { id, progress, counts, created_at: created } = batch;
  const [isOpen, atWork] = [id === openId, batch.state !== "done"];
  const tally = Object.entries(counts).filter(([, count]) => count).map(([name, count]) => `${count} ${name}`);
  const date = new Date(created).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return html`
    <div key=${id} id="batch-${id}" class="batch">
      <div class="row spread">
        <div class="name">
          ${id === renaming ? nameForm(batch) : html`
            <a class="disclosure" aria-expanded=${isOpen} onClick=${(event) => isOpen && collapse(event)}
              href=${linkTo({ view: "analyse", batch: id, recording: null })}>${nameOf(batch)}</a>`}
          <p class="muted small">${date} · ${tally.join(", ")}</p>
        </div>
        <div class="row actions">
          ${atWork && html`<progress value=${progress} aria-label="Progress" />`}
          ${atWork && html`<button class="quiet" onClick=${() => cancelBatch(batch)}>Cancel</button>`}
          ${isOpen && counts.failed > 0 && html`<button class="quiet" onClick=${() => retryBatch(batch)}>Retry failed</button>`}
          <button class="quiet" onClick=${() => rename(id)}>Rename</button>
          <button class="quiet" onClick=${() => deleteBatch(batch)}>Delete</button>
          <button disabled=${!counts.done} onClick=${() => downloadBatch(batch)}>Download ZIP</button>
        </div>
      </div>
      ${isOpen && items && html`<ol class="log">${items.map((item) => itemRow(batch, item))}</ol>`}
      ${isOpen && items?.length < countOf(batch) && html`
        <button class="quiet" onClick=${() => refreshBatches({ itemPages: itemPages + 1 })}>Show more</button>`}
    </div>`;
}

function card(batches, zipFormat) {
  const { list, more, pages, problem } = batches;
  const empty = list ? "None yet. Choose several files at once, and their results will wait here." : "Loading…";
  return html`
    <div class="row spread">
      <h2>Batches</h2>
      ${list?.length > 0 && html`
        <label class="row muted">Format in the ZIP
          <select id="zip-format" value=${zipFormat} onChange=${choose("zipFormat")}>${formatOptions()}</select>
        </label>`}
    </div>
    ${problem && html`
      <div id="batches-problem" class="notice row" role="status">
        <span class="name grows">${list && "This list may be out of date. "}${problem}</span>
        <button onClick=${() => refreshBatches()}>Try again</button>
      </div>`}
    ${!problem && !list?.length && html`<p id="no-batches" class="muted">${empty}</p>`}
    <div id="batches">${list?.map((batch) => batchRow(batch, batches))}</div>
    ${more && html`<button id="older" onClick=${() => refreshBatches({ pages: pages + 1 })}>Show older</button>`}`;
}

export function showBatches() {
  show("batch-card", ({ batches, choices, shown }) => [batches, choices.zipFormat, shown], card);
}
