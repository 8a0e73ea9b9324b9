// The server writes its errors and warnings for programmers. The page speaks of its own controls.

import { clock, timeTaken } from "./amounts.js";

const OF_THE_API = /\/v1\/|\/docs\b|EARMARK_|(^|\s)--[a-z]|`|\w:\d+%|\b(min_gap|min_duration|frame_rate|If-Match|ETag)\b/;
const NOT_FOUND = [
  [/^v1\/batches/, "This batch is not on the server. It was deleted, has expired, or belongs to another API key."],
  [/^v1\/recordings/, "This recording is not in the archive. It was removed, or belongs to another API key."],
];
/** Words of the API within a sentence, and the page's for them. */
const WORDS = [
  ["set frame_rate", "choose other frames per second"],
  [", and repeat the option to give several", ""],
  [/^(min|max)=\[.*/, "The search has too many conditions. Remove some."],
  [/^\w+='(.*?)'? is not valid/, "“$1” is not valid"],
];
const ASK = "If that does not help, tell whoever runs this service.";
/** By code: what to do instead of a remedy that the page does not offer. */
const REMEDIES = {
  too_large: "Send less at a time, or ask whoever runs this service for a higher limit.",
  too_long: "Split the recording, or ask whoever runs this service for a higher limit.",
  invalid_option: "Change what you chose, and try again.",
  nothing_matches: "Choose another label, or correct the segments first.",
  other_tracks: "To listen to another or to all of them, drop the file itself on this page.",
};

/** The `detail` of a problem or a warning, without what only a programmer could act on. */
export function inPlainWords({ code, detail }, path = "") {
  if (detail.startsWith("This batch has no item")) return "This batch has no such item. Check the link, or choose one from the batch’s list.";
  const missing = code === "not_found" && NOT_FOUND.find(([route]) => route.test(path));
  if (missing) return missing[1];
  const [cause, ...rest] = WORDS.reduce((text, words) => text.replace(...words), detail).split(/(?<=\.) (?=[A-Z])/);
  const plain = rest.filter((sentence) => !OF_THE_API.test(sentence));
  const lacksRemedy = plain.length < rest.length || code === "nothing_matches";
  return [cause, ...plain, ...lacksRemedy ? [REMEDIES[code] ?? `Try again. ${ASK}`] : []].join(" ");
}

const CUT_WARNINGS = {
  video_left_out: "The download has the video’s sound, but not its picture. Choose a video format to keep that.",
  tracks_left_out: "The download lacks some of the file’s other audio tracks.",
  tracks_mixed: "The download’s format holds one audio track, so it has the mix of all.",
  other_format: "Earmark cannot write the file’s own format, so the download is in another.",
  converted: "The download’s format cannot hold the file’s channels or sample rate, so they were converted.",
  no_exception: "The lanes hold no speech, so none was spared.",
};

/** A cut's reply has only the codes of its warnings. Those that the recording shows already are left out. */
export const cutWarnings = (codes, shown) => codes.filter((code) => !shown.some((warning) => warning.code === code))
  .map((code) => CUT_WARNINGS[code] ?? `The cut gave the warning “${code.replaceAll("_", " ")}”, so listen to the download.`);

/** For a transfer: the `share` for its bar, or null if none is known, and the `text` beside that. */
export function progressOf({ share: uploaded, seconds, position }) {
  const share = uploaded < 1 ? uploaded : position?.progress ?? null;
  const amount = share === null ? position?.reached && `reached ${clock(position.reached).slice(0, -2)}` : `${Math.floor(100 * share)}%`;
  return { share, text: [amount, uploaded === 1 && seconds > 1 && `${timeTaken(seconds)} so far`].filter(Boolean).join(" · ") };
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** What a batch's ZIP lacks, given how many results it holds. Null if it lacks nothing that is still to be had. */
export function leftOutOfZip({ done, queued = 0, running = 0 }, held) {
  const [refused, unfinished] = [done - held, queued + running - Math.max(0, held - done)];
  const sentences = [
    refused > 0 && `The ZIP lacks ${refused} of ${counted(done, "result")}, which this format cannot hold. `
      + "Its index.csv says why for each. Choose another format to get them all.",
    unfinished > 0 && `The ZIP lacks ${counted(unfinished, "file")} that had not been analysed yet.`,
  ];
  return sentences.filter(Boolean).join(" ") || null;
}

const MICROPHONE = {
  NotAllowedError: "This page may not use the microphone. Allow it in the browser and in the system’s settings, and try again.",
  NotFoundError: "No microphone was found. Plug one in, and try again.",
  NotReadableError: "The microphone is busy or does not work. Close other programs that use it, and try again.",
};

/** For a failure of getUserMedia. Firefox calls a busy microphone an AbortError. */
export const microphoneProblem = ({ name, message }) =>
  MICROPHONE[name === "AbortError" ? "NotReadableError" : name] ?? `The microphone could not be opened: ${message}`;
