// Files that hold a recording's segments.

/** The formats from which every segment comes back as it was. Chapters, for one, hold only some starts. */
export const WHOLE_FORMATS = ["json", "csv", "audacity", "labelstudio", "textgrid", "reaper", "srt", "vtt"];

const SUFFIX = /\.(jsonl?|csv|tsv|txt|ann|lab|rttm|textgrid|vtt|srt|xml)$/i;

export const stemOf = (name) => name.split("/").at(-1).replace(/\.[^.]*$/, "");

/** Whether a file is named as that recording's downloads are, also after a browser has added " (1)". */
export function isLabelFileOf(name, recordingName) {
  const stem = stemOf(recordingName);
  return SUFFIX.test(name) && !SUFFIX.test(recordingName) && name.startsWith(stem) && /^\W/.test(name.slice(stem.length));
}
