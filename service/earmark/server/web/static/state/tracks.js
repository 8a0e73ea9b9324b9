// Which of a file's audio tracks an analysis listened to.

/** The option `track` that gives the analysis's sound again: a number, "all", or null where none is needed. */
export function trackOf({ audio: { tracks }, warnings }) {
  if (!tracks || warnings.some(({ code }) => code === "other_tracks")) return null;
  return heardTrack(tracks);
}

export const heardTrack = (tracks) => (tracks.every(({ analysed }) => analysed) ? "all" : tracks.find(({ analysed }) => analysed).number);

/** Pairs of a value of the option `track` and its name. */
export function trackChoices(tracks) {
  const named = ({ number, language, audio_description: describes }) => {
    const traits = [language, describes && "audio description"].filter(Boolean).join(", ");
    return [number, `track ${number}${traits && ` (${traits})`}`];
  };
  return [...tracks.map(named), ["all", "all tracks"]];
}

/** The recording's name, which tells two analyses of one file apart. */
export function nameWithTrack(analysis) {
  const [{ name }, track] = [analysis.audio, trackOf(analysis)];
  return track === null ? name : `${name} (${track === "all" ? "all tracks" : `track ${track}`})`;
}
