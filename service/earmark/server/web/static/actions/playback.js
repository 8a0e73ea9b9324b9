// Playing the recording on show, or a moment from the archive.
// The playhead still moves when there is nothing to hear.

import { recordingPath } from "../api.js";
import { playStretch } from "../sound/player.js";
import { archiveSource, fileSource } from "../sound/sources.js";
import { shownRecording, state, update, watch } from "../state/store.js";
import { select } from "./edits.js";
import { cancel, run } from "./tasks.js";

const PAUSED = { status: "paused", moment: null };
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

function start(sourceFor, from, to, onTime, moment = null) {
  const setStatus = (status) => {
    if (state.playback.status !== status || state.playback.moment !== moment) update({ playback: { status, moment } });
  };
  run("play", async (signal) => {
    try {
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
  });
}

export function play(from, to = shownRecording().range.end) {
  update({ playhead: from });
  if (shownSource()) start(shownSource, from, to, (playhead) => update({ playhead }));
}

export const isPlaying = () => state.playback.status !== "paused" && !state.playback.moment;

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
  else update({ playhead });
}

export function hear(segment) {
  select(segment);
  play(segment.start, segment.end);
}

export const momentKey = ({ id, label, start }) => `${id} ${label} ${start}`;

export function toggleMoment(moment) {
  const sourceFor = (signal) => archiveSource(recordingPath(moment.id), signal);
  if (state.playback.moment === momentKey(moment)) pause();
  else start(sourceFor, moment.start, moment.end, () => {}, momentKey(moment));
}

export function prepareSound() {
  watch(() => [shownRecording()?.copy, shownRecording()?.origin], (copy) => {
    const source = shownSource();
    // A failure is reported when the user plays.
    if (copy?.file.size < PREPARED_BYTES) source.clipAt(state.playhead).catch(() => {});
  });
}
