// Files that hold a recording's segments.

import { clock } from "./amounts.js";
import { byLabel, spellingOf } from "./recording.js";
import { overlap, sorted, united } from "./spans.js";

/** The formats from which every segment comes back as it was. Chapters, for one, hold only some starts. */
export const WHOLE_FORMATS = ["json", "csv", "audacity", "labelstudio", "textgrid", "reaper", "srt", "vtt"];

// Other tools round where a recording ends.
const OVERHANG_S = 0.25;
const SUFFIX = /\.(jsonl?|csv|tsv|txt|ann|lab|rttm|textgrid|vtt|srt|xml)$/i;

export const stemOf = (name) => name.split("/").at(-1).replace(/\.[^.]*$/, "");

/** Whether a file is named as that recording's downloads are, also after a browser has added " (1)". */
export function isLabelFileOf(name, recordingName) {
  const stem = stemOf(recordingName);
  return SUFFIX.test(name) && !SUFFIX.test(recordingName) && name.startsWith(stem) && /^\W/.test(name.slice(stem.length));
}

/** A label file's segments under the lanes' own spelling. Throws if they cannot be this recording's. */
export function segmentsFor(labels, range, segments, fileName) {
  const known = [...labels];
  const spelt = segments.map((segment) => {
    const { start, end } = segment;
    if (start < range.start || start >= range.end || end > range.end + OVERHANG_S) {
      throw new Error(`${fileName} has a segment at ${clock(start)} to ${clock(end)}, outside this recording. Choose the file that belongs to it.`);
    }
    const label = spellingOf(segment.label, known);
    if (!known.includes(label)) known.push(label);
    return { ...segment, label, end: Math.min(end, Math.round(1000 * range.end) / 1000) };
  });
  // Two spellings of a label may overlap.
  return sorted(Object.values(byLabel(spelt)).flatMap((lane) =>
    (sorted(lane).some((segment, at, all) => at && overlap(all[at - 1], segment)) ? united(lane) : lane)));
}
