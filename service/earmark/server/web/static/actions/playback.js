// Playing the recording on show, or a segment that a search has found.
// The playhead still moves when there is nothing to hear.

import { checkReadable, recordingPath } from "../api.js";
import { playStretch } from "../sound/player.js";
import { archiveSource, fileSource } from "../sound/sources.js";
import { shownRecording, state, update, watch } from "../state/store.js";
import { dropLostCopy } from "./copy.js";
import { select } from "./edits.js";
import { cancel, run, showError } from "./tasks.js";

const PAUSED = { status: "paused", segment: null };
// A larger file is sent for conversion only once the user wants to hear it.
const PREPARED_BYTES = 200 << 20;
let current = null;

export const canPlay = ({ copy, origin }) => Boolean(copy || origin.source);

/** The source of the recording on show. Making the next one calls off its requests. */
function shownSource() {
  const { copy, origin } = shownRecording() ?? {};
  if (current?.of !== (copy ?? origin)) {
    current?.stop.abort();
    const stop = new AbortController();
    const source = copy ? fileSource(copy, stop.signal) : origin?.source && archiveSource(origin.path, stop.signal);
    current = { of: copy ?? origin, stop, source };
  }
  return current?.source;
}

export function pause() {
  cancel("play");
  update({ playback: PAUSED });
}

function start(sourceFor, from, to, onTime, segment = null) {
  const recording = segment ? {} : shownRecording();
  const setStatus = (status) => {
    if (state.playback.status !== status || state.playback.segment !== segment) update({ playback: { status, segment } });
  };
  run("play", async (signal) => {
    try {
      setStatus("loading");
      if (recording.copy) await checkReadable(recording.copy.file);
      signal.throwIfAborted();
      await playStretch(sourceFor(signal), from, to, {
        signal,
        onWait: () => setStatus("loading"),
        onTime: (time) => {
          setStatus("playing");
          onTime(time);
        },
      });
    } finally {
      if (!signal.aborted) update({ playback: PAUSED });
    }
  }, async ({ message }) => await dropLostCopy(recording) || showError("play", message));
}

export function play(from, to = shownRecording().range.end) {
  update({ playhead: from, cue: {} });
  if (shownSource()) start(shownSource, from, to, (playhead) => update({ playhead }));
}

export const isPlaying = () => state.playback.status !== "paused" && !state.playback.segment;

export function toggle() {
  const { range } = shownRecording();
  if (isPlaying()) pause();
  else play(state.playhead < range.end - 0.1 ? state.playhead : range.start);
}

export function seek(time) {
  const { range } = shownRecording();
  const playhead = Math.min(Math.max(time, range.start), range.end);
  const goesOn = isPlaying() && playhead < range.end - 0.1;
  pause();
  if (goesOn) play(playhead);
  else update({ playhead, cue: {} });
}

export function hear(segment) {
  select(segment);
  play(segment.start, segment.end);
}

export const segmentKey = ({ id, label, start }) => `${id} ${label} ${start}`;
export const isHeard = (segment) => Boolean(state.playback.segment) && segmentKey(state.playback.segment) === segmentKey(segment);

export function toggleSegment(segment) {
  const sourceFor = (signal) => archiveSource(recordingPath(segment.id), signal);
  if (isHeard(segment)) pause();
  else start(sourceFor, segment.start, segment.end, () => {}, segment);
}

export function prepareSound() {
  watch(() => [shownRecording()?.copy, shownRecording()?.origin], (copy) => {
    const source = shownSource();
    // A failure is reported when the user plays.
    if (copy?.file.size < PREPARED_BYTES) source.clipAt(state.playhead).catch(() => {});
  });
}
