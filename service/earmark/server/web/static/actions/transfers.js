// Long requests that the user sees and can cancel. They run side by side, and none ends another.

import { LostFileError, positionOf, uniqueId } from "../api.js";
import { state, update } from "../state/store.js";

let count = 0;

const change = (id, changes) =>
  update({ transfers: state.transfers.map((t) => (t.id === id ? { ...t, ...changes } : t)) });

export const dismissTransfer = (id) => update({ transfers: state.transfers.filter((t) => t.id !== id) });

export function cancelTransfer({ id, stop, question }) {
  if (question && !confirm(question)) return;
  stop.abort();
  dismissTransfer(id);
}

export function cancelTransfers() {
  for (const { stop } of state.transfers) stop.abort();
  update({ transfers: [] });
}

/**
 * Runs `work({ signal, onProgress, requestId })` under a notice. `what` is being sent, and `doing` is what
 * the server does with it. Without `onError`, a failure stays in the notice and can be tried again.
 */
export async function transfer(description, work, onError = null) {
  const [id, stop, requestId] = [++count, new AbortController(), uniqueId()];
  update({ transfers: [...state.transfers, { ...description, id, stop, share: 1, seconds: 0, position: null }] });
  // The server's work starts where the upload ends.
  let [since, sent, asking] = [performance.now(), false, false];
  const ticking = setInterval(async () => {
    change(id, { seconds: Math.round((performance.now() - since) / 1000) });
    if (!sent || asking) return;
    asking = true;
    const position = await positionOf(requestId, stop.signal);
    asking = false;
    if (position) change(id, { position });
  }, 1000);
  const onProgress = (share) => {
    [since, sent] = [performance.now(), share === 1];
    change(id, { share, seconds: 0 });
  };
  try {
    await work({ signal: stop.signal, onProgress, requestId });
    dismissTransfer(id);
  } catch (error) {
    if (stop.signal.aborted) return;
    if (onError) {
      dismissTransfer(id);
      onError(error);
    } else {
      change(id, { problem: error.message, retry: !(error instanceof LostFileError) && (() => transfer(description, work)) });
    }
  } finally {
    clearInterval(ticking);
  }
}
