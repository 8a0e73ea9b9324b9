// Taking up work again from a label file. The server reads it.

import { call, withQuery } from "../api.js";
import { segmentsFor } from "../state/labelfiles.js";
import { edited, isUnsaved, labelsOf } from "../state/recording.js";
import { state, updateRecording } from "../state/store.js";
import { editsFor } from "../state/versions.js";
import { run } from "./tasks.js";

/** Its segments take the place of all that the lanes show, as one step that can be undone. */
export function openLabelFile(id, file) {
  const { analysis, range, sound } = state.recordings[id];
  run("labels", async (signal) => {
    const path = withQuery("v1/labels", { name: file.name, recording: analysis.audio.name, end: range.end });
    const { segments } = await call("POST", path, { body: file, signal });
    updateRecording(id, (recording) => {
      if (recording.sound !== sound) return {};
      const { model, labels } = recording.edits;
      const own = segmentsFor([...labelsOf(recording), ...recording.sounds], range, segments, file.name);
      const changes = edited(recording, editsFor(recording, { model, labels, sounds: recording.soundLanes, segments: own }));
      // For a single file, the label file is where they are safe.
      const safe = recording.origin.kind === "file" && !isUnsaved(recording) && { kept: changes.edits };
      return { ...changes, ...safe, selected: null };
    });
  });
}
