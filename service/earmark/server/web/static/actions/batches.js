// Batches. Their list lives on the server, so it is still there after a reload.

import { call, download, listModels, NO_KEY, uniqueId, withQuery } from "../api.js";
import { counted, leftOutOfZip } from "../state/messages.js";
import { labelOption } from "../state/sounds.js";
import { state, update, updatePart, watch } from "../state/store.js";
import { navigate } from "./address.js";
import { isSaved, sendDrafts } from "./autosave.js";
import { draftKeysOf, idsWithDrafts, removeDraft } from "./drafts.js";
import { discard } from "./recordings.js";
import { cancel, clearErrors, run, showError, sleep } from "./tasks.js";
import { transfer } from "./transfers.js";

const POLL_MS = 1000;
// A batch may be made or deleted elsewhere at any time.
const IDLE_POLL_MS = 10_000;
const RETRY_MS = 2000;
const PAGE = 10;
const ITEMS_PAGE = 200;
const LONGEST_NAME = 200;

export const countOf = ({ counts }) => Object.values(counts).reduce((sum, count) => sum + count);
export const nameOf = (batch) => batch.name ?? counted(countOf(batch), "file");

async function loadOpen(signal) {
  const { openId, itemPages } = state.batches;
  try {
    return openId && await call("GET", `v1/batches/${openId}?limit=${itemPages * ITEMS_PAGE}`, { signal });
  } catch (error) {
    if (error.status !== 404) throw error;
    // An item that is being opened says so itself.
    if (!state.address.recording) showError("batch", error.message);
    navigate({ batch: null }, { replace: true });
    return null;
  }
}

async function loadList(signal) {
  const open = await loadOpen(signal);
  const list = [];
  let [cursor, pages] = ["", 0];
  // The open batch may lie on a later page, when a link leads to it.
  for (; cursor !== null && (pages < state.batches.pages || (open && !list.some(({ id }) => id === open.id))); pages++) {
    const found = await call("GET", withQuery("v1/batches", { limit: PAGE, cursor }), { signal });
    list.push(...found.batches);
    cursor = found.next_cursor;
  }
  return { list, pages, more: cursor !== null, items: open?.items ?? null };
}

/** Loads the list again and again: often while a batch is at work, and not at all while nobody can see it. */
export function refreshBatches(changes = {}) {
  updatePart("batches", changes);
  if (state.address.view !== "analyse" || (document.hidden && state.batches.list)) {
    cancel("batches");
    return;
  }
  run("batches", async (signal) => {
    for (let wait = 0; wait !== null;) {
      if (wait) await sleep(wait, signal);
      try {
        updatePart("batches", { ...await loadList(signal), problem: null });
        wait = state.batches.list.every((batch) => batch.state === "done") ? IDLE_POLL_MS : POLL_MS;
      } catch (error) {
        signal.throwIfAborted();
        updatePart("batches", { problem: error.message });
        wait = error.status === 401 ? null : RETRY_MS;
      }
    }
  });
}

export function followBatches() {
  // Without a key that works, this would ask for one again and again.
  const refresh = () => (state.keyRefused ? updatePart("batches", { problem: NO_KEY }) : refreshBatches());
  watch(({ address }) => [address.view, address.batch], (_, openId) => {
    if (openId !== state.batches.openId) updatePart("batches", { openId, items: null, itemPages: 1 });
    refresh();
  });
  addEventListener("focus", refresh);
  document.addEventListener("visibilitychange", refresh);
}

function nameFor(entries) {
  const [folder, ...rest] = entries[0].name.split("/");
  const shared = rest.length && entries.every(({ name }) => name.startsWith(`${folder}/`));
  return [...shared ? folder : `${entries[0].name} and ${entries.length - 1} more`].slice(-LONGEST_NAME).join("");
}

export function submitBatch(entries) {
  const [name, { sounds }] = [nameFor(entries), state.choices];
  const body = new FormData();
  for (const entry of entries) body.append("files", entry.file, entry.name);
  const question = `Stop uploading ${name}? None of its ${entries.length} files will be analysed.`;
  // The same for every try, so that one after a lost reply makes no second batch.
  const headers = { "Idempotency-Key": uniqueId() };
  transfer({ what: name, doing: "Queueing", question }, async (options) => {
    // A small request first, so that a missing key is asked for before a long upload.
    const label = labelOption(await listModels(options.signal), sounds);
    const path = withQuery("v1/batches", { name, label, scores: true, peaks: true });
    const { id } = await call("POST", path, { ...options, headers, body });
    updatePart("batchFiles", { [id]: entries.map(({ file }) => file) });
    navigate({ batch: id });
  });
}

/** The ids of the batch's items that are open, or have a draft. */
const touchedItems = (batch) => [...new Set([...idsWithDrafts(), ...Object.keys(state.recordings)])].filter((id) => id.startsWith(`${batch}/`));

/** A ZIP without a comment ends with a record of 22 bytes, which counts its files. */
const filesInZip = async (zip) => new DataView(await zip.slice(-22).arrayBuffer()).getUint16(10, true);

export function downloadBatch(batch) {
  const path = withQuery(`v1/batches/${batch.id}/results`, { format: state.choices.zipFormat });
  clearErrors("batch");
  transfer({ what: nameOf(batch), doing: "Packing" }, async ({ signal }) => {
    await sendDrafts(signal, `${batch.id}/`);
    for (const id of touchedItems(batch.id)) {
      if (await isSaved(id, signal)) continue;
      throw new Error(`Your corrections to ${state.recordings[id].analysis.audio.name} are not saved, so the ZIP would lack them. Open it to see why.`);
    }
    const { counts } = await call("GET", `v1/batches/${batch.id}?limit=1`, { signal });
    const zip = await download("GET", path, { signal });
    // One of the files is index.csv.
    const lack = leftOutOfZip(counts, await filesInZip(zip.content) - 1);
    if (lack) showError("batch", `${nameOf(batch)}: ${lack}`);
  }, ({ message }) => {
    showError("batch", `${nameOf(batch)}: ${message}`);
    refreshBatches();
  });
}

async function changeBatch(method, path, options) {
  try {
    update({ errors: {} });
    await call(method, `v1/batches/${path}`, options);
    return true;
  } catch ({ message, status }) {
    if (method === "DELETE" && status === 404) return true;
    showError("batch", message);
    return false;
  } finally {
    refreshBatches();
  }
}

export function renameBatch({ id }, name) {
  updatePart("batches", { renaming: null });
  changeBatch("PATCH", id, { json: { name } });
}

export const retryBatch = ({ id }) => changeBatch("POST", `${id}/retry`);

export function cancelBatch(batch) {
  const question = `Cancel the rest of ${nameOf(batch)}? The results so far are kept.`;
  if (confirm(question)) changeBatch("POST", `${batch.id}/cancel`);
}

export async function deleteBatch(batch) {
  const question = `Delete ${nameOf(batch)}, with its results and your corrections to them?`;
  if (!confirm(question) || !await changeBatch("DELETE", batch.id)) return;
  if (state.address.batch === batch.id) navigate({ batch: null }, { replace: true });
  for (const id of touchedItems(batch.id)) {
    discard(id);
    draftKeysOf(id).forEach(removeDraft);
  }
}
