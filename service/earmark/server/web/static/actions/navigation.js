// Links, Back and Forward lead to an address, and the address leads to what is on show.

import { RequestError } from "../api.js";
import { parseAddress, partsOf } from "../state/address.js";
import { selectedOf } from "../state/recording.js";
import { shownRecording, state, update, updatePart, watch } from "../state/store.js";
import { isPlainClick, navigate, visit } from "./address.js";
import { refresh } from "./autosave.js";
import { pause } from "./playback.js";
import { hide, show } from "./recordings.js";
import { openStored } from "./stored.js";
import { cancel, run, showError, sleep } from "./tasks.js";

// Browsers refuse a page that changes its address at every repeat of a key.
const SETTLE_MS = 200;
const FILE_CLOSED = "That file is not open in this tab, and the server does not keep it. Choose it again.";

function openRecording(id, { returning }) {
  const [{ kind }, { segment }] = [partsOf(id), state.address];
  run("open", async (signal) => {
    if (state.recordings[id]) refresh(id);
    else {
      if (kind === "file") throw new RequestError(FILE_CLOSED, 404);
      const recording = await openStored(id, signal);
      if (!state.recordings[id]) updatePart("recordings", { [id]: recording });
    }
    show(id, segment, returning);
  }, ({ message, status }) => {
    hide();
    // After any other failure the address stays, so that a reload tries again.
    if (status === 404) navigate({ recording: null, segment: null }, { replace: true });
    showError("open", message);
  });
}

function followSelection() {
  watch(() => [shownRecording()?.selected], () => run("address", async (signal) => {
    await sleep(SETTLE_MS, signal);
    const recording = shownRecording();
    if (!recording || recording.id !== state.address.recording || recording.origin.kind === "file") return;
    const { label, start, end } = selectedOf(recording) ?? {};
    // A link to a time, or to a segment that has since been corrected, keeps its time.
    if (label || !recording.selected) navigate({ segment: label ? { label, start, end } : null }, { replace: true });
  }));
}

export function followAddress() {
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => visit(parseAddress(location.hash), { replace: true, returning: true }));
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.defaultPrevented || !isPlainClick(event)) return;
    event.preventDefault();
    update({ errors: {} });
    visit(parseAddress(link.hash));
  });
  visit(parseAddress(location.hash), { replace: true });
  watch(({ address }) => [address.view], pause);
  watch(({ visit: latest }) => [latest], (latest) => {
    if (state.address.recording) openRecording(state.address.recording, latest);
    else {
      cancel("open");
      hide();
    }
  });
  followSelection();
}
