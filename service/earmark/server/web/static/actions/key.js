// The API key. A new one is tried before it replaces the old one.

import { NO_KEY, send } from "../api.js";
import { HOME } from "../state/address.js";
import { keyIn } from "../state/key.js";
import { isUnsaved } from "../state/recording.js";
import { noArchive, noBatches, state, update, updatePart } from "../state/store.js";
import { navigate, visit } from "./address.js";
import { refreshArchive } from "./archive.js";
import { refreshBatches } from "./batches.js";
import { closeMicrophone } from "./microphone.js";
import { pause } from "./playback.js";
import { discard } from "./recordings.js";
import { cancel, cancelAll, run } from "./tasks.js";
import { cancelTransfers } from "./transfers.js";

const STORED = "earmark-key";
const REFUSED = "That key was refused. Check it, or ask whoever runs this service.";
let answer = null;

/** Resolves to whether a key was accepted. Requests that fail together share one prompt. */
export function askForKey(problem = null) {
  if (!answer) update({ keyNeeded: true, keyPrompt: { problem } });
  answer ??= Promise.withResolvers();
  return answer.promise;
}

export function askAfterRefusal() {
  update({ keyRefused: true });
  return askForKey(state.key ? REFUSED : null);
}

export function closeKeyPrompt(accepted = false) {
  cancel("key");
  update({ keyPrompt: null });
  answer?.resolve(accepted);
  answer = null;
}

const isUnsavedFile = (recording) => recording.origin.kind === "file" && isUnsaved(recording);

/**
 * Nothing of the last key stays on the page, and drafts keep its corrections. Returns false if the
 * user would rather keep work that this would end.
 */
function leaveKey() {
  // Under a key that is refused, a file's corrections could not be downloaded first.
  const closing = Object.values(state.recordings).filter((recording) => !(state.keyRefused && isUnsavedFile(recording)));
  const losses = [
    ...closing.filter(isUnsavedFile).map(({ analysis }) => `Your corrections to ${analysis.audio.name} are not downloaded.`),
    ...state.transfers.filter(({ problem }) => !problem).map(({ doing, what }) => `${doing} ${what} has not finished.`),
  ];
  if (losses.length && !confirm(`${losses.join(" ")} Leave this key and lose that?`)) return false;
  pause();
  cancelAll();
  cancelTransfers();
  closeMicrophone();
  for (const { id } of closing) discard(id);
  // A link that was opened with a stale key still leads where it should.
  if (!state.keyRefused) navigate({ ...HOME, view: state.address.view }, { replace: true });
  update({ archive: noArchive(), batches: { ...noBatches(), openId: state.address.batch }, batchFiles: {} });
  return true;
}

export function tryKey(pasted) {
  run("key", async (signal) => {
    const key = keyIn(pasted);
    if (!key) throw new Error("That is not a key: a key has no spaces or accents in it. Paste it again.");
    const { status } = await send("GET", "v1/models", key, { signal });
    if (status !== 200) throw new Error(status === 401 ? REFUSED : `The server answered ${status}. Try again.`);
    const { recording, segment } = state.address;
    const unopened = state.keyRefused && recording && !state.recordings[recording];
    if (state.key && state.key !== key && !leaveKey()) {
      closeKeyPrompt();
      return;
    }
    sessionStorage.setItem(STORED, key);
    update({ key, keyRefused: false, errors: {} });
    closeKeyPrompt(true);
    if (unopened) visit({ recording, segment }, { replace: true });
    refreshBatches();
    refreshArchive();
  }, ({ message }) => updatePart("keyPrompt", { problem: message }));
}

export function forgetKey() {
  if (leaveKey()) {
    sessionStorage.removeItem(STORED);
    update({ key: null, keyRefused: true, errors: {} });
    for (const part of ["batches", "archive"]) updatePart(part, { problem: NO_KEY });
  }
  closeKeyPrompt();
}
