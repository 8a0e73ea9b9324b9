// Saved revisions: those of the recording on show, and those in the archive whose sound is gone.

import { call, download, withQuery } from "../api.js";
import { stemOf } from "../state/labelfiles.js";
import { shownRecording, state, update, updateRecording, watch } from "../state/store.js";
import { refresh } from "./autosave.js";
import { refreshLists } from "./lists.js";
import { cancel, run, showError } from "./tasks.js";

const PAGE = 20;
const CHANGED = "Someone has changed this recording meanwhile, so nothing was restored. Look at it, and try again.";

async function fetchRevisions(path, query, pages, signal) {
  const revisions = [];
  let cursor = "";
  for (let page = 0; page < pages && cursor !== null; page++) {
    const found = await call("GET", withQuery(path, { ...query, limit: PAGE, cursor }), { signal });
    revisions.push(...found.revisions);
    cursor = found.next_cursor;
  }
  return { revisions, more: cursor !== null };
}

const changeHistory = (id, changes) => updateRecording(id, ({ history }) => ({ history: history && { ...history, ...changes } }));

export const toggleHistory = (id) => updateRecording(id, ({ history }) => ({ history: history ? null : { pages: 1 } }));
export const showOlder = ({ id, history }) => changeHistory(id, { pages: history.pages + 1 });
export const showMoreDetached = () => update({ detached: { ...state.detached, pages: state.detached.pages + 1 } });

export function restore({ id, origin, stored }, revision) {
  run("restore", async (signal) => {
    await call("POST", `${origin.path}/restore`, { json: { revision: revision.id }, headers: { "If-Match": stored.etag }, signal });
    refreshLists(origin);
  }, ({ message, status }) => showError("restore", status === 412 ? CHANGED : message)).then(() => refresh(id));
}

export function exportRevision({ id, name }) {
  const path = withQuery(`v1/corrections/${id}`, { format: state.choices.format });
  run("export", (signal) => download("GET", path, { signal }, (offered) => offered || `${stemOf(name || id)}.json`));
}

export function followRevisions() {
  watch(() => {
    const { id, history, stored } = shownRecording() ?? {};
    return [id, history?.pages, stored?.etag];
  }, (id, pages) => pages && run("history", async (signal) => {
    changeHistory(id, await fetchRevisions(`${state.recordings[id].origin.path}/corrections`, {}, pages, signal));
  }));
  watch(({ key }) => [key], () => update({ detached: { pages: 1, revisions: [] } }));
  // A search that has succeeded shows that the key works, and follows every save.
  watch(({ archive, detached }) => [archive.found, detached.pages], (found, pages) => {
    if (!found) return cancel("detached");
    return run("detached", async (signal) => {
      update({ detached: { pages, ...await fetchRevisions("v1/corrections", { detached: true }, pages, signal) } });
    });
  });
}
