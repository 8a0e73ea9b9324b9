// Choosing named sounds, and giving one a lane in the recording on show.

import { call, withQuery } from "../api.js";
import { withResults } from "../state/sounds.js";
import { shownRecording, state, update, updatePart, updateRecording } from "../state/store.js";
import { trackOf } from "../state/tracks.js";
import { dropLostCopy } from "./copy.js";
import { addLabel, stay } from "./edits.js";
import { run, showError } from "./tasks.js";
import { transfer } from "./transfers.js";

export const loadCatalogue = () => run("sounds", async (signal) => {
  const { labels } = await call("GET", "v1/labels", { signal });
  update({ catalogue: labels.filter(({ kind }) => kind === "sound").sort((a, b) => a.name.localeCompare(b.name)) });
});

export const chooseSounds = (sounds) => updatePart("choices", { sounds });

export function toggleSound(name) {
  const { sounds } = state.choices;
  chooseSounds(sounds.includes(name) ? sounds.filter((other) => other !== name) : [...sounds, name]);
}

/** The archive has it already. A file is sent again, and keeps its corrections. */
export function addSound(label) {
  const recording = shownRecording();
  if (recording.origin.kind !== "file") return addLabel(label);
  const { id, copy, analysis } = recording;
  stay();
  return transfer({ what: analysis.audio.name, doing: "Analysing" }, async (options) => {
    const path = withQuery("v1/detect", { label, track: trackOf(copy.analysis), scores: true });
    const { results } = await call("POST", path, { ...options, body: copy.file });
    updateRecording(id, (now) => withResults(now, results));
  }, async ({ message }) => await dropLostCopy(recording) || showError("open", `${analysis.audio.name}: ${message}`));
}
