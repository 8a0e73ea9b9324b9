// A report by day or hour, and one day of a feed. Instants are milliseconds since 1970.

export const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const USUAL_DAYS = 31;
// Names tell whole seconds, so files that follow one another may seem to leave this much.
const SLACK = 2000;

/** What an address says of a report. An empty field leaves the choice to the page. `label` is a named sound. */
export const NO_REPORT = { by: "day", feed: "", since: "", until: "", day: "", label: "" };

export function parseReport(query) {
  const date = (name) => /^\d{4}-\d\d-\d\d$/.test(query.get(name)) && Date.parse(query.get(name)) ? query.get(name) : "";
  const by = query.get("by") === "hour" ? "hour" : "day";
  return { by, feed: query.get("feed") ?? "", since: date("since"), until: date("until"), day: date("day"), label: query.get("label") ?? "" };
}

export const reportPairs = (report) => Object.entries(report).filter(([name, value]) => value !== NO_REPORT[name]);

const daysAfter = (date, days) => new Date(Date.parse(date) + days * 24 * HOUR).toISOString().slice(0, 10);

/** Without dates, the month up to the day that is asked for, or else up to the latest recording. */
export function rangeOf({ since, until, day }, latest) {
  const end = until || (since ? daysAfter(since, USUAL_DAYS - 1) : day && day < daysAfter(latest, 1 - USUAL_DAYS) ? day : latest);
  return { since: since || daysAfter(end, 1 - USUAL_DAYS), until: end };
}

/** Each feed's name without the folders that all of them share. */
export function shortNames(feeds) {
  const parts = feeds.map((feed) => feed.split("/"));
  let shared = 0;
  while (parts.length && parts.every((own) => shared < own.length - 1 && own[shared] === parts[0][shared])) shared++;
  return parts.map((own) => own.slice(shared).join("/"));
}

/** From a day's rows by hour, its recordings by time, and its cue sheet. A day may have 23 or 25 hours. */
export function dayOf(hourRows, recordings, cues) {
  const hours = hourRows.map(({ group }) => ({ start: Date.parse(group), name: group.slice(11, 13) }));
  const [start, end] = [hours[0].start, hours.at(-1).start + HOUR];
  const files = recordings.map((own) => ({ ...own, start: Date.parse(own.started_at), end: Date.parse(own.started_at) + 1000 * own.duration }));
  const gaps = [];
  let reached = start;
  for (const file of [...files, { start: end, end }]) {
    if (file.start - reached > SLACK) gaps.push([reached, file.start]);
    reached = Math.max(reached, file.end);
  }
  const lanes = new Map();
  for (const { label, started_at: from, ended_at: to } of cues) {
    if (!lanes.has(label)) lanes.set(label, []);
    lanes.get(label).push([Math.max(start, Date.parse(from)), Math.min(end, Date.parse(to))]);
  }
  return { start, end, hours, files, gaps, lanes };
}

/** The time of day at which a minute begins. Minutes count from the day's start. */
export const timeOfDay = ({ hours }, minute) => `${hours[Math.floor(minute / 60)].name}:${String(minute % 60).padStart(2, "0")}`;

/** As much of a minute as one file holds, in the form of a segment that a search has found. */
export function minuteOf({ start, files }, minute) {
  const [from, to] = [start + minute * MINUTE, start + (minute + 1) * MINUTE];
  const held = (file) => Math.min(to, file.end) - Math.max(from, file.start);
  const file = files.reduce((best, own) => held(own) > (best ? held(best) : 0) ? own : best, null);
  if (!file) return null;
  const [first, last] = [Math.max(from, file.start), Math.min(to, file.end)].map((at) => (at - file.start) / 1000);
  return { id: file.id, name: file.name, source: file.source, label: "minute", start: first, end: last };
}
