// The user's files: one is analysed and opened, and several become a batch.

import { call, listModels, withQuery } from "../api.js";
import { fileId } from "../state/address.js";
import { isLabelFileOf } from "../state/labelfiles.js";
import { isEdited, newRecording } from "../state/recording.js";
import { labelOption } from "../state/sounds.js";
import { shownRecording, state, update } from "../state/store.js";
import { visit } from "./address.js";
import { submitBatch } from "./batches.js";
import { openLabelFile } from "./labelfiles.js";
import { discard, receive } from "./recordings.js";
import { run, showError } from "./tasks.js";
import { transfer } from "./transfers.js";

// Covers, notes and playlists lie beside the recordings in most folders.
const NOT_SOUND = /^(image\/|text\/(?!vnd\.)|application\/(pdf|json|xml|.*zip)$|.*(mpegurl|scpls)$)/;
// The browser's history outlasts a reload, and its old addresses must not lead to new files.
let count = Date.now();

/** `replaced` is the id of another analysis of the file. It gives way unless it holds any work. */
function analyse({ file, name, labelFile }, track = null, replaced = null) {
  if (!file.size) {
    showError("open", `${name} is empty (0 bytes). Check that it was saved or copied completely.`);
    return;
  }
  const id = fileId(++count);
  const sounds = [...state.choices.sounds, ...Object.keys(state.recordings[replaced]?.analysis.results[0].totals ?? {})];
  update({ wanted: id });
  transfer({ what: name, doing: "Analysing" }, async (options) => {
    // A small request first, so that a missing key is asked for before a long upload.
    const models = await listModels(options.signal);
    const path = withQuery("v1/detect", { name, track, label: labelOption(models, sounds), scores: true, peaks: true });
    const analysis = await call("POST", path, { ...options, body: file });
    receive({ ...newRecording(id, { kind: "file" }, analysis, models), copy: { file, analysis } });
    if (labelFile) openLabelFile(id, labelFile);
    const old = state.recordings[replaced];
    if (old?.origin.kind === "file" && !isEdited(old) && replaced !== state.address.recording) discard(replaced);
  }, ({ message }) => showError("open", message.startsWith(file.name) ? message : `${name}: ${message}`));
}

/** Analyses an open recording's file again. `track` is a number, or "all". */
export const listenToTrack = ({ id, copy, analysis }, track) => analyse({ file: copy.file, name: analysis.audio.name }, track, id);

/** Each entry has a `file`, and a `name` that starts with its folder if it came in one. */
function take(entries) {
  update({ errors: {} });
  const shown = shownRecording();
  if (shown && entries.length === 1 && isLabelFileOf(entries[0].name, shown.analysis.audio.name)) {
    openLabelFile(shown.id, entries[0].file);
    return;
  }
  if (state.address.view !== "analyse") visit({ view: "analyse", recording: null, segment: null });
  const inFolder = ({ name }) => name.includes("/");
  const isClutter = ({ file, name }) => /\/\./.test(name) || NOT_SOUND.test(file.type);
  const wanted = entries.filter((entry) => !(inFolder(entry) && isClutter(entry)));
  if (wanted.some(inFolder)) wanted.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  const [sound, labels] = wanted.length === 2 && isLabelFileOf(wanted[0].name, wanted[1].name) ? wanted.toReversed() : wanted;
  if (!wanted.length) showError("open", "That folder holds no recordings. Choose one with audio or video files.");
  else if (wanted.length === 1) analyse(wanted[0]);
  else if (wanted.length === 2 && isLabelFileOf(labels.name, sound.name)) analyse({ ...sound, labelFile: labels.file });
  else submitBatch(wanted);
}

export function takeFiles(files) {
  if (files.length) take(files.map((file) => ({ file, name: file.webkitRelativePath || file.name })));
}

async function filesUnder(entry) {
  const promised = (target, method) => new Promise((resolve, reject) => target[method](resolve, reject));
  if (entry.isFile) return [{ file: await promised(entry, "file"), name: entry.fullPath.slice(1) }];
  const [reader, found] = [entry.createReader(), []];
  // A folder is read in instalments, and the last one is empty.
  for (let some; (some = await promised(reader, "readEntries")).length;) {
    found.push(await Promise.all(some.map(filesUnder)));
  }
  return found.flat(2);
}

export function takeDropped({ items, files }) {
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) {
    takeFiles([...files]);
    return;
  }
  Promise.all(entries.map(filesUnder)).then((found) => take(found.flat()), ({ message }) => {
    showError("open", `The folder cannot be read (${message}). Check its permissions, or choose its files.`);
  });
}

export function takeExample() {
  if (state.transfers.some(({ what }) => what === "example.mp3")) return;
  run("example", async (signal) => {
    const response = await fetch("static/example.mp3", { signal });
    takeFiles([new File([await response.blob()], "example.mp3")]);
  });
}
