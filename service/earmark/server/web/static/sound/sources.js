// Where sound comes from. A source's `clipAt(time, until)` resolves to a clip: a blob in which the
// browser finds `time` exactly, and the `start` of that blob on the recording's clock.

import { request, withQuery } from "../api.js";
import { trackOf } from "../state/tracks.js";
import { indexMp3, mp3From } from "./mp3.js";

// The most that POST /v1/playback gives at once.
const CONVERTED_S = 3 * 3600;
// The containers in which browsers seek exactly, by their first bytes, with the codecs to match.
const EXACT = [
  [/^RIFF[^]{4}WAVE/, /^pcm_(u8|s16le|s24le|f32le)$/],
  [/^fLaC/, /^flac$/],
  [/^OggS/, /^(opus|vorbis)$/],
  [/^[^]{4}ftyp/, /^aac$/],
];
const TOLERANCE_S = 0.25;
// A clip's last sample is never exactly at the time where the next clip starts.
const SLACK_S = 0.05;
// The first clip from the archive is short, to start soon. The next ones are fetched meanwhile.
const FIRST_CLIP_S = 20;
const NEXT_CLIP_S = 120;

function durationInBrowser(file) {
  const probe = new Audio();
  return new Promise((resolve) => {
    probe.preload = "metadata";
    probe.onloadedmetadata = probe.onerror = () => resolve(probe.duration);
    probe.src = URL.createObjectURL(file);
  }).finally(() => {
    URL.revokeObjectURL(probe.src);
    probe.removeAttribute("src");
    probe.load();
  });
}

/** A way to play the file itself, if the browser will hear in it what the server heard. */
async function direct(file, { audio, warnings }) {
  if (warnings.length || audio.tracks) return null;
  const agrees = (duration) => Math.abs(duration - audio.start - audio.duration) <= TOLERANCE_S;
  const index = audio.codec === "mp3" && await indexMp3(file);
  if (index && agrees(index.start + index.offsets.length * index.step)) return (time) => mp3From(file, index, time);
  const head = String.fromCharCode(...new Uint8Array(await file.slice(0, 12).arrayBuffer()));
  const exact = EXACT.some(([container, codec]) => container.test(head) && codec.test(audio.codec));
  return exact && agrees(await durationInBrowser(file)) ? () => ({ blob: file, start: 0, seekable: true }) : null;
}

/** The clips that were last fetched with `fetchWav(start, end)`. One that failed is forgotten. */
function fetchedClips(fetchWav, most) {
  let known = [];
  return (time, [start, end]) => {
    let entry = known.find((other) => other.start <= time + SLACK_S && time + SLACK_S < other.end);
    if (!entry) {
      const clip = fetchWav(start, end).then(({ response }) => ({ blob: response, start, end, seekable: true }));
      entry = { start, end, clip };
      clip.catch(() => { known = known.filter((other) => other !== entry); });
      known = [entry, ...known].slice(0, most);
    }
    return entry.clip;
  };
}

/** The user's own file. What the browser cannot play exactly, the server converts. */
export function fileSource({ file, analysis }, signal) {
  const { start: first, duration } = analysis.audio;
  let own = direct(file, analysis).catch(() => null);
  const converted = fetchedClips(
    (start, end) => request("POST", withQuery("v1/playback", { start, end, track: trackOf(analysis) }), { body: file, signal }), 1,
  );
  return {
    async clipAt(time) {
      const start = first + Math.floor((time - first + SLACK_S) / CONVERTED_S) * CONVERTED_S;
      return (await own)?.(time) ?? converted(time, [start, Math.min(start + CONVERTED_S, first + duration)]);
    },
    /** After the browser failed on a clip. Returns whether another way is left to try. */
    async fallBack() {
      const wasDirect = Boolean(await own);
      own = null;
      return wasDirect;
    },
  };
}

/** A recording in the archive, whose sound the server reads from where it lies. */
export function archiveSource(path, signal) {
  const clips = fetchedClips((start, end) => request("GET", withQuery(`${path}/audio`, { start, end }), { signal }), 4);
  return {
    async clipAt(time, until) {
      const clip = await clips(time, [time, Math.min(until, time + FIRST_CLIP_S)]);
      // A failure is reported if the sound gets that far.
      if (clip.end + SLACK_S < until) clips(clip.end, [clip.end, Math.min(until, clip.end + NEXT_CLIP_S)]).catch(() => {});
      return clip;
    },
    fallBack: () => false,
  };
}
