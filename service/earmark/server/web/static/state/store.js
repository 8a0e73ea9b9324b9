// The one owner of the page's state. Actions replace it, and views draw it.
//
// No value in it is ever changed in place. A reply that comes late is folded into the state as it
// is by then, never into a copy from before the request, so it cannot undo what came between.

import { HOME } from "./address.js";

export let state = {
  /** Where the user is. `shown`, `batches` and `archive` follow it as their replies come. */
  address: HOME,
  /** A new object whenever the user asks for a place, even for the one they are at. */
  visit: null,
  /** By view, the recording that was on show when the user left it. */
  lastShown: {},
  key: sessionStorage.getItem("earmark-key"),
  keyNeeded: false,
  keyRefused: false,
  keyPrompt: null,
  /** Messages, by the name of the task that failed. */
  errors: {},
  transfers: [],
  /** The open recordings by id: one for each tab. */
  recordings: {},
  shown: null,
  /** What the user last asked to see. Only that may take over the timeline when it arrives. */
  wanted: null,
  playhead: 0,
  /** A new object whenever the user puts the playhead somewhere, as opposed to its moving on. */
  cue: null,
  /** `segment` is the row of a search that plays, or null for the recording on show. */
  playback: { status: "paused", segment: null },
  choices: { scores: true, others: false, touchEdits: false, format: "audacity", zipFormat: "csv", sounds: [] },
  /** The server's named sounds with their descriptions, once the user has asked to see them. */
  catalogue: null,
  batches: noBatches(),
  /** The files of the batches that this tab sent, to play their items from. */
  batchFiles: {},
  /** The archive's corrections whose sound is gone. */
  detached: { pages: 1, revisions: [] },
  archive: noArchive(),
  reports: noReports(),
  microphone: null,
};

export function noBatches() {
  return { list: null, pages: 1, more: false, openId: null, items: null, itemPages: 1, renaming: null, problem: null };
}

export function noArchive() {
  // `known` has the name of each example's recording or file, and `saved` the label that was just made.
  return { pages: 1, labels: [], sounds: [], empty: false, found: null, loading: false, problem: null, known: {}, saved: null };
}

export function noReports() {
  return { days: null, day: null, minute: null, undated: false, loading: false, problem: null };
}

const watchers = [];
let due = false;

export function update(changes) {
  state = { ...state, ...changes };
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    for (const watcher of watchers) {
      // A view that fails must not keep the watchers after it from saving.
      try {
        watcher();
      } catch (error) {
        reportError(error);
      }
    }
  });
}

export const updatePart = (part, changes) => update({ [part]: { ...state[part], ...changes } });

export const without = (object, key) => Object.fromEntries(Object.entries(object).filter(([name]) => name !== key));

/** Calls `react` with the values that `select` lists: now, and whenever one of them changes. */
export function watch(select, react) {
  let seen = null;
  const watcher = () => {
    const values = select(state);
    if (seen?.every((value, index) => value === values[index])) return;
    seen = values;
    react(...values);
  };
  watchers.push(watcher);
  watcher();
}

export const shownRecording = () => state.recordings[state.shown?.id] ?? null;

/** `change` gets the recording as it is now. One that was closed meanwhile stays closed. */
export function updateRecording(id, change) {
  const recording = state.recordings[id];
  if (recording) updatePart("recordings", { [id]: { ...recording, ...change(recording) } });
}
