// Search by example: choosing examples, marking hits, and saving the marks as a label.

import { call, recordingPath } from "../api.js";
import { archiveId, partsOf } from "../state/address.js";
import { examplesIn, marksOf, MOST_EXAMPLES, problemWithStretch, textOf, textsIn } from "../state/examples.js";
import { NO_SEARCH } from "../state/search.js";
import { shownRecording, state, updatePart, updateRecording, watch } from "../state/store.js";
import { trackOf } from "../state/tracks.js";
import { visit } from "./address.js";
import { changeSearch, refreshArchive } from "./archive.js";
import { refresh } from "./autosave.js";
import { clearErrors, run, showError } from "./tasks.js";

// The browser's history outlasts a reload, and its old addresses must not lead to new files.
let count = Date.now();

const learn = (id, facts) => updatePart("archive", { known: { ...state.archive.known, [id]: facts } });

function keyFor(file, track = null) {
  const id = `file-${++count}`;
  learn(id, { name: file.name, file, track });
  return id;
}

export const canBeExample = ({ origin, copy }) => origin.kind === "archive" || Boolean(copy);
export const selectStretch = (stretch) => updateRecording(state.shown.id, () => ({ stretch }));

/** Begins a search for a stretch of the recording on show. */
export function findSimilar({ start, end }) {
  clearErrors("similar");
  if (problemWithStretch({ start, end })) return showError("similar", problemWithStretch({ start, end }));
  const recording = shownRecording();
  const id = recording.origin.kind === "archive" ? partsOf(recording.id).key : keyFor(recording.copy.file, trackOf(recording.copy.analysis));
  const search = { ...NO_SEARCH, list: "similar", like: textOf({ id, start, end }) };
  return visit({ view: "archive", search, recording: null, segment: null });
}

function add(side, examples) {
  const { search } = state.address;
  if (textsIn(`${search.like} ${search.unlike}`).length + examples.length > MOST_EXAMPLES) {
    showError("similar", `A search takes ${MOST_EXAMPLES} examples. Save these as a label, and begin another.`);
  } else changeSearch({ [side]: [...textsIn(search[side]), ...examples.map(textOf)].join(" ") });
}

export const addFiles = (files) => add("like", files.map((file) => ({ id: keyFor(file) })));

/** `side` is "like" for a hit that is right, and "unlike" for one that is wrong. */
export function mark(hit, side) {
  learn(hit.id, { name: hit.name, source: hit.source });
  add(side, [hit]);
}

export function removeExample({ text }, side) {
  changeSearch({ [side]: textsIn(state.address.search[side]).filter((other) => other !== text).join(" ") });
}

/** Saving twice changes nothing, so after a failure the user can simply save again. */
export function saveAsLabel(label, airings) {
  const { like, unlike } = state.address.search;
  const marks = marksOf([...examplesIn(like), ...airings], examplesIn(unlike));
  updatePart("archive", { saved: { label, pending: true } });
  run("similar", async (signal) => {
    for (const [id, own] of marks) {
      await call("POST", `${recordingPath(id)}/marks`, { json: { label, ...own }, signal });
      refresh(archiveId(id));
    }
    const stretches = [...marks.values()].reduce((sum, { present }) => sum + present.length, 0);
    updatePart("archive", { saved: { label, stretches }, labels: [] });
    refreshArchive();
  }, ({ message }) => {
    updatePart("archive", { saved: null });
    showError("similar", `The label is not wholly saved. ${message}`);
  });
}

export function followExamples() {
  watch(({ address: { search } }) => [search.like, search.unlike], () => updatePart("archive", { saved: null }));
  watch(() => [shownRecording()?.selected], (selected) => selected && shownRecording().stretch && selectStretch(null));
}
