// Showing and closing recordings. Each has a tab, and only the user closes one that holds any work.

import { showing } from "../state/address.js";
import { isStored, isUnsaved, spareTabs } from "../state/recording.js";
import { labelsIn } from "../state/search.js";
import { withLanesFor } from "../state/sounds.js";
import { same } from "../state/spans.js";
import { state, update, updatePart, updateRecording, without } from "../state/store.js";
import { navigate, visit } from "./address.js";
import { clearStoppedMicrophone } from "./microphone.js";
import { pause, seek } from "./playback.js";
import { cancel, clearErrors } from "./tasks.js";

export function hide() {
  if (!state.shown) return;
  pause();
  clearErrors("play", "download", "labels", "restore");
  updateRecording(state.shown.id, () => ({ playhead: state.playhead }));
  update({ shown: null });
}

/** With a `segment`, the timeline goes there, unless the user is `returning` to where they left it. */
export function show(id, segment, returning) {
  const { selected } = state.recordings[id];
  const target = returning && segment && selected && same(segment, selected) ? null : segment;
  if (id === state.shown?.id && returning && !target) return;
  clearErrors("open", "example", "microphone", "batch");
  clearStoppedMicrophone();
  if (id !== state.shown?.id) {
    hide();
    update({ playhead: state.recordings[id].playhead });
  }
  update({ recordings: spareTabs(state.recordings, id).reduce(without, state.recordings), shown: { id, segment: target } });
  const named = [...state.choices.sounds, ...labelsIn(state.address.search), state.address.report.label, segment?.label];
  updateRecording(id, (recording) => ({ ...withLanesFor(recording, named), waiting: false, unseen: false, selected: target ?? selected }));
  if (target) seek(target.start);
}

/** Adds a recording that took long to come. It waits its turn if the user has moved on. */
export function receive(recording) {
  const { wanted, address } = state;
  updatePart("recordings", { [recording.id]: { ...recording, waiting: true } });
  if (wanted === recording.id || (address.view === "analyse" && !address.recording)) visit(showing(recording.id));
}

export function discard(id) {
  cancel(`save ${id}`);
  if (id === state.shown?.id) hide();
  if (id === state.address.recording) navigate({ recording: null, segment: null }, { replace: true });
  update({ recordings: without(state.recordings, id) });
}

/** A recording from a list gives way to that list, and a file to the file before it. */
export function close(id) {
  const recording = state.recordings[id];
  const fate = isStored(recording) ? " yet, and this browser will keep them" : ", and closing discards them";
  const question = `Your corrections to ${recording.analysis.audio.name} are not saved${fate}. Close it all the same?`;
  if (isUnsaved(recording) && !confirm(question)) return;
  if (id === state.address.recording) {
    const isFile = ({ origin }) => origin.kind === "file";
    const next = isFile(recording) && Object.values(state.recordings).findLast((other) => other !== recording && isFile(other));
    // Back can open a stored recording again, but not a file.
    visit(next ? showing(next.id) : { recording: null, segment: null }, { replace: isFile(recording) });
  }
  discard(id);
}
