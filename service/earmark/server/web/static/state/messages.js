// The server writes its errors and warnings for programmers. The page speaks of its own controls.

const OF_THE_API = /\/v1\/|\/docs\b|EARMARK_|(^|\s)--[a-z]|`|\b(min_gap|min_duration|frame_rate|If-Match|ETag)\b/;
const NOT_FOUND = [
  [/^v1\/batches/, "This batch is not on the server. It was deleted, has expired, or belongs to another API key."],
  [/^v1\/recordings/, "This recording is not in the archive. It was removed, or belongs to another API key."],
];
const ASK = "If that does not help, tell whoever runs this service.";
/** By code: what to do instead of a remedy that the page does not offer. */
const REMEDIES = {
  too_large: "Send less at a time, or ask whoever runs this service for a higher limit.",
  too_long: "Split the recording, or ask whoever runs this service for a higher limit.",
  invalid_option: "Change what you chose, and try again.",
  nothing_matches: "Choose another label, or correct the segments first.",
  other_tracks: "This page analyses only that track. The earmark command can choose another, or mix them all.",
};

/** The `detail` of a problem or a warning, without what only a programmer could act on. */
export function inPlainWords({ code, detail }, path = "") {
  const missing = code === "not_found" && NOT_FOUND.find(([route]) => route.test(path));
  if (missing) return missing[1];
  const [cause, ...rest] = detail.replace("set frame_rate", "choose other frames per second").split(/(?<=\.) (?=[A-Z])/);
  const plain = rest.filter((sentence) => !OF_THE_API.test(sentence));
  return [cause, ...plain, ...plain.length < rest.length ? [REMEDIES[code] ?? `Try again. ${ASK}`] : []].join(" ");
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
