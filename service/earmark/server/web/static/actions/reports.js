// Reports: loading the days of a range, and then one day of one feed.

import { call, download, NO_KEY, withQuery } from "../api.js";
import { dayOf, minuteOf, rangeOf } from "../state/report.js";
import { noReports, state, update, updatePart, watch } from "../state/store.js";
import { navigate } from "./address.js";
import { pause, toggleSegment } from "./playback.js";
import { cancel, run } from "./tasks.js";

const get = (route, query, signal) => call("GET", withQuery(`v1/${route}`, query), { signal });
const fail = ({ message }) => updatePart("reports", { problem: message, loading: false });

async function everything(route, query, signal) {
  const rows = [];
  for (let cursor = ""; cursor !== null;) {
    const page = await get(route, { ...query, sort: "time", limit: 1000, cursor }, signal);
    rows.push(...page[route]);
    cursor = page.next_cursor;
  }
  return rows;
}

/** The feed and the day on show: those of the address, or else the first feed and its last day. */
export function chosen({ address: { report }, reports: { days } } = state) {
  const feed = (days?.rows.find((row) => row.feed === report.feed) ?? days?.rows[0])?.feed;
  const rows = days?.rows.filter((row) => row.feed === feed) ?? [];
  return { feed, rows, date: (rows.find((row) => row.group === report.day) ?? rows.at(-1))?.group };
}

export function refreshReports() {
  cancel("day");
  updatePart("reports", { loading: true, problem: null });
  run("reports", async (signal) => {
    const { recordings: [latest], sounds } = await get("recordings", { sort: "time", reverse: true, since: "1900", limit: 1 }, signal);
    if (!latest) return update({ reports: { ...noReports(), undated: true } });
    const range = rangeOf(state.address.report, latest.started_at.slice(0, 10));
    // The latest recording may run on past midnight, but a report ends where its feed does.
    const open = range.until === latest.started_at.slice(0, 10) && !state.address.report.until;
    const { label } = state.address.report;
    const { labels, rows, unsearched } = await get("report", { by: "day", label, ...range, ...open && { until: null } }, signal);
    const until = open ? rows.reduce((last, { group }) => group > last ? group : last, range.until) : range.until;
    updatePart("reports", { days: { ...range, until, labels, rows, sounds, label, unsearched }, undated: false, loading: false });
  }, (error) => {
    updatePart("reports", { days: null });
    fail(error);
  });
}

function loadDay(days, feed, date) {
  updatePart("reports", { day: null, minute: null });
  if (!date) return cancel("day");
  const query = { feed, since: date, until: date };
  return run("day", async (signal) => {
    const [{ rows }, recordings, cues] = await Promise.all([
      get("report", { by: "hour", label: days.label, ...query }, signal),
      everything("recordings", query, signal),
      everything("moments", { label: days.labels.slice(0, 20), ...query }, signal),
    ]);
    updatePart("reports", { day: { date, rows, ...dayOf(rows, recordings, cues) } });
  }, fail);
}

export const changeReport = (changes) => navigate({ report: { ...state.address.report, ...changes } });

export const pointAt = (minute) => updatePart("reports", { minute });

export function playMinute(minute) {
  const stretch = minuteOf(state.reports.day, minute);
  pointAt(minute);
  if (stretch?.source) toggleSegment(stretch);
  else pause();
}

export function downloadReport() {
  const [{ by }, { since, until, label }, { feed, date }] = [state.address.report, state.reports.days, chosen()];
  const range = by === "hour" ? { since: date, until: date } : { since, until };
  run("download", (signal) => download("GET", withQuery("v1/report", { by, feed, label, ...range, format: "csv" }), { signal }));
}

export function followReports() {
  watch(({ key }) => [key], () => update({ reports: noReports() }));
  watch(({ address: { view, report }, key }) => [view, report.since, report.until, report.label, key], (view) => {
    if (state.keyRefused) updatePart("reports", { problem: NO_KEY });
    else if (view === "reports") refreshReports();
  });
  watch(({ reports }) => [reports.days, chosen().feed, chosen().date], loadDay);
}
