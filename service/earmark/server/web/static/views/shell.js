// What surrounds the work: the ways in for files, notices, errors and the key's dialog.

import { linkTo } from "../actions/address.js";
import { takeDropped, takeExample, takeFiles } from "../actions/files.js";
import { askForKey, closeKeyPrompt, forgetKey, tryKey } from "../actions/key.js";
import { listen } from "../actions/microphone.js";
import { clearErrors } from "../actions/tasks.js";
import { cancelTransfer, dismissTransfer } from "../actions/transfers.js";
import { showing } from "../state/address.js";
import { progressOf } from "../state/messages.js";
import { state, watch } from "../state/store.js";
import { byId, html, onFiles, show } from "./dom.js";

function transferNotice(transfer) {
  const { id, what, doing, share, problem, retry } = transfer;
  const again = () => {
    dismissTransfer(id);
    retry();
  };
  if (problem) {
    return html`
      <div key=${id} class="notice error row" role="alert">
        <span class="name grows">${doing} ${what} failed. ${problem}</span>
        ${retry && html`<button onClick=${again}>Try again</button>`}
        <button onClick=${() => dismissTransfer(id)}>Dismiss</button>
      </div>`;
  }
  const text = share < 1 ? `Uploading ${what}` : `${doing} ${what}…`;
  const done = progressOf(transfer);
  return html`
    <div key=${id} class="notice busy row">
      <span class="name" role="status">${text}</span>
      ${done.share !== null ? html`<progress key="share" value=${done.share} aria-label=${text} />` : html`<progress aria-label=${text} />`}
      <span class="muted time">${done.text}</span>
      <button onClick=${() => cancelTransfer(transfer)}>Cancel</button>
    </div>`;
}

const errorNotice = ([name, message]) => html`
  <div key=${name} class="notice error row">
    <span class="name grows">${message}</span>
    <button onClick=${() => clearErrors(name)}>Dismiss</button>
  </div>`;

/** Leads to another view as the user left it, and to the present one's list. */
function linkToView(view) {
  const last = view !== state.address.view && state.recordings[state.lastShown[view]];
  return linkTo(last ? showing(last.id) : { view, recording: null });
}

function bindViews() {
  watch(({ address, recordings }) => [address, recordings], ({ view: shown }) => {
    for (const view of ["analyse", "archive", "reports"]) {
      Object.assign(byId(`view-${view}`), { href: linkToView(view), ariaCurrent: String(view === shown) });
    }
    byId("drop").hidden = byId("batch-card").hidden = shown !== "analyse";
    byId("archive-card").hidden = shown !== "archive";
    byId("reports-card").hidden = shown !== "reports";
  });
}

function bindDropping() {
  const highlight = (on) => document.body.classList.toggle("dragging", on);
  const hasFiles = ({ dataTransfer }) => dataTransfer.types.includes("Files");
  document.addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    highlight(true);
  });
  document.addEventListener("dragleave", () => highlight(false));
  document.addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    highlight(false);
    takeDropped(event.dataTransfer);
  });
}

function bindKeyDialog() {
  const dialog = byId("key-dialog");
  byId("change-key").onclick = () => askForKey();
  byId("forget-key").onclick = forgetKey;
  byId("keep-key").onclick = () => closeKeyPrompt();
  dialog.onclose = () => dialog.open || closeKeyPrompt();
  byId("key-form").onsubmit = (event) => {
    event.preventDefault();
    tryKey(byId("key").value);
  };
  watch(({ key, keyNeeded }) => [key, keyNeeded], (key, needed) => {
    byId("change-key").hidden = !key && !needed;
    byId("forget-key").hidden = !key;
  });
  watch(({ keyPrompt }) => [keyPrompt], (prompt) => {
    byId("key-reason").textContent = prompt?.problem ?? "It is kept in this tab only.";
    byId("key-reason").className = prompt?.problem ? "failed" : "muted";
    if (prompt) {
      if (!dialog.open) dialog.showModal();
      byId("key").select();
    } else {
      dialog.close();
      byId("key").value = "";
    }
  });
}

export function showShell() {
  byId("choose").onclick = () => byId("files").click();
  byId("choose-folder").onclick = () => byId("folder").click();
  byId("files").onchange = byId("folder").onchange = onFiles(takeFiles);
  byId("example").onclick = takeExample;
  byId("listen").onclick = listen;
  bindViews();
  bindDropping();
  bindKeyDialog();
  watch(() => [Boolean(Object.keys(state.recordings).length || state.microphone)], (busy) => document.body.classList.toggle("at-work", busy));
  show("transfers", ({ transfers }) => [transfers], (transfers) => transfers.map(transferNotice));
  show("error", ({ errors }) => [errors], (errors) => Object.entries(errors).map(errorNotice));
}
