// Drafts: corrections that the server does not have yet, kept in this browser's local storage.
// Each opening of a recording writes under a key of its own, so no tab overwrites another's.

import { uniqueId } from "../api.js";
import { plainEdits } from "../state/recording.js";
import { digestOf, draftOf, draftOfChanges, versionOf } from "../state/versions.js";
import { clearErrors, showError } from "./tasks.js";
import { withCuts } from "./thresholds.js";

const PREFIX = "earmark-draft:";

export const newDraftKey = (id) => `${PREFIX}${id} ${Date.now()}-${uniqueId()}`;

const idIn = (key) => key.slice(PREFIX.length).split(" ")[0];
const allKeys = () => Object.keys(localStorage).filter((key) => key.startsWith(PREFIX)).sort();

export const idsWithDrafts = () => [...new Set(allKeys().map(idIn))];
/** The oldest first. */
export const draftKeysOf = (id) => allKeys().filter((key) => idIn(key) === id);
export const readDraft = (key) => JSON.parse(localStorage.getItem(key));
export const removeDraft = (key) => localStorage.removeItem(key);

/** Returns whether the browser had room. */
export function writeDraft(draft) {
  try {
    localStorage.setItem(draft.key, JSON.stringify(draft));
  } catch {
    showError("draft", "This browser has no room to keep your corrections until they are saved. Leave this page open.");
    return false;
  }
  clearErrors("draft");
  return true;
}

async function draftOfEdits(recording, old, signal) {
  const plain = { ...recording, edits: plainEdits(recording) };
  const mine = await withCuts({ ...recording, edits: { ...plain.edits, ...old } }, signal);
  return { ...draftOf(mine), bases: [digestOf(versionOf(plain))] };
}

/** Earmark 0.2 had one key for each recording. It held an item's edits, or the changes to an archived recording. */
export async function upgradeDraft(recording, signal) {
  const key = PREFIX + recording.id;
  const old = readDraft(key);
  if (!old || old.version?.segments) return;
  const draft = recording.origin.kind === "item" ? await draftOfEdits(recording, old, signal) : draftOfChanges(recording, old);
  writeDraft({ ...draft, key });
}
