// The Reports view: each label's share by day or hour, and one day as a strip.

import { linkTo } from "../actions/address.js";
import { isHeard } from "../actions/playback.js";
import { changeReport, chosen, downloadReport, playMinute, pointAt, refreshReports } from "../actions/reports.js";
import { archiveId, showing } from "../state/address.js";
import { clock } from "../state/amounts.js";
import { MINUTE, minuteOf, shortNames, timeOfDay } from "../state/report.js";
import { html, show, styleOf } from "./dom.js";
import { soundOptions, unsearchedNotice } from "./sounds.js";

const MOST_TICKS = 8;
const percent = (share) => `${Math.round(100 * share)}%`;
// However little there is, it shows.
const height = (share) => share ? `max(1px, ${100 * share}%)` : "0%";
const heading = (name, style) => html`<span class="row lane-name ${style}"><span class="swatch" />${name}</span>`;

function form({ by, label }, { since, until, rows, sounds }, feed) {
  const feeds = [...new Set(rows.map((row) => row.feed))];
  const date = (name, value, title) => html`
    <label class="row">${title}
      <input id="report-${name}" type="date" value=${value} min="1900-01-01" max="2199-12-31"
        onChange=${({ target }) => target.validity.valid && changeReport({ since, until, [name]: target.value })} />
    </label>`;
  return html`
    <div class="row">
      <div class="switch" role="group" aria-label="Period">
        ${["day", "hour"].map((own) => html`
          <button id="by-${own}" aria-pressed=${by === own} onClick=${() => changeReport({ by: own })}>By ${own}</button>`)}
      </div>
      ${feed && html`
        <select id="report-feed" aria-label="Feed" value=${feed} onChange=${({ target }) => changeReport({ feed: target.value })}>
          ${shortNames(feeds).map((name, index) => html`<option value=${feeds[index]}>${name}</option>`)}
        </select>`}
      <div class="row dates">${date("since", since, "From")}${date("until", until, "to")}</div>
      ${sounds.length > 0 && html`
        <select id="report-sound" aria-label="Named sound" value=${label} onChange=${({ target }) => changeReport({ label: target.value })}>
          <option value="">No named sound</option>
          ${soundOptions(sounds)}
        </select>`}
      <button id="report-csv" disabled=${!feed} onClick=${downloadReport}>Download CSV</button>
    </div>`;
}

/** A row of bars for each label. They are not stacked, since labels sound at the same time. */
function chart(rows, labels, { nameOf, isCurrent, onChoose }) {
  const series = [
    ...labels.map((label, index) => [label, styleOf(index), (row) => row.shares[label]]),
    ["no label", "style-none", (row) => row.shares.unlabelled],
    ["no file", "style-gap", (row) => row.uncovered / (row.uncovered + row.duration || 1)],
  ];
  const every = Math.ceil(rows.length / MOST_TICKS);
  const column = (row, index) => {
    const told = `${row.group.slice(0, 16).replace("T", " ")}: ${series.map(([name, , shareOf]) => `${name} ${percent(shareOf(row))}`).join(", ")}`;
    return html`
      <button key=${row.group} class="period" title=${told} aria-label=${told} aria-pressed=${isCurrent(row, index)}
        onClick=${() => onChoose(row, index)}>
        ${series.map(([, style, shareOf]) => html`<span class="share ${style}" style=${{ "--share": height(shareOf(row)) }} />`)}
        <span class="tick muted small">${index % every === 0 && nameOf(row)}</span>
      </button>`;
  };
  return html`
    <div id="report-chart" class="chart">
      <div class="names">${series.map(([name, style]) => heading(name, style))}</div>
      <div class="periods" role="group" aria-label="Shares">${rows.map(column)}</div>
    </div>`;
}

function strip(day, labels, minute) {
  const minutes = (day.end - day.start) / MINUTE;
  const at = (instant) => (instant - day.start) / MINUTE;
  const lane = (spans, style) => html`
    <svg class=${style} viewBox="0 0 ${minutes} 1" preserveAspectRatio="none" aria-hidden="true">
      <path d=${spans.map(([from, to]) => `M${at(from)} 0H${at(to)}V1H${at(from)}Z`).join("")} />
    </svg>`;
  const clicked = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    playMinute(Math.min(minutes - 1, Math.max(0, Math.floor(minutes * (clientX - left) / width))));
  };
  const stretch = minuteOf(day, minute ?? 0);
  const playing = stretch && isHeard(stretch);
  return html`
    <div class="chart strip">
      <div class="names">${labels.map((label, index) => heading(label, styleOf(index)))}${heading("no file", "style-gap")}</div>
      <div id="day-strip" class="lanes" onClick=${clicked}>
        ${labels.map((label, index) => lane(day.lanes.get(label) ?? [], styleOf(index)))}
        ${lane(day.gaps, "style-gap")}
        <div class="hours">${day.hours.map(({ name }, index) => html`<span class="tick muted small">${index % 3 === 0 && name}</span>`)}</div>
        ${minute !== null && html`<div class="playhead" style=${{ left: `${100 * (minute + 0.5) / minutes}%` }} />`}
      </div>
      <button id="play-minute" class="hear ${playing ? "primary" : ""}" disabled=${!stretch?.source}
        onClick=${() => playMinute(minute ?? 0)}>${playing ? "Stop" : "Play"}</button>
      <input id="minute" type="range" aria-label="Minute" aria-valuetext=${timeOfDay(day, minute ?? 0)} max=${minutes - 1}
        value=${minute ?? 0} onInput=${({ target }) => pointAt(Number(target.value))} />
    </div>
    <p id="minute-place" class="name small" role="status">
      ${minute === null ? html`<span class="muted">Click the strip to hear that minute.</span>` : place(timeOfDay(day, minute), stretch)}
    </p>`;
}

function place(time, stretch) {
  if (!stretch) return `No file covers ${time}.`;
  const link = linkTo(showing(archiveId(stretch.id), { label: null, start: stretch.start, end: stretch.start }));
  return html`${time} is at ${clock(stretch.start)} in <a href=${link}>${stretch.name}</a>.
    ${!stretch.source && " The audio of an upload is not kept."}`;
}

function body(report, { days, day, minute }) {
  const { feed, rows, date } = chosen();
  if (!feed) return html`${form(report, days)}<p class="muted" role="status">Nothing was on air between these dates.</p>`;
  const index = rows.findIndex((row) => row.group === date);
  const step = (by, title, sign) => html`
    <button class="icon" aria-label=${title} disabled=${!rows[index + by]} onClick=${() => changeReport({ day: rows[index + by].group })}>${sign}</button>`;
  const byDay = { nameOf: ({ group }) => group.slice(5), isCurrent: ({ group }) => group === date, onChoose: ({ group }) => changeReport({ day: group }) };
  const byHour = {
    nameOf: ({ group }) => group.slice(11, 13),
    isCurrent: (_, hour) => minute !== null && hour === Math.floor(minute / 60),
    onChoose: (_, hour) => pointAt(60 * hour),
  };
  return html`
    ${form(report, days, feed)}
    ${unsearchedNotice(days.unsearched)}
    <p class="muted small">A full bar is all of the recorded time, and for “no file” all of the ${report.by}.</p>
    ${report.by === "day" ? chart(rows, days.labels, byDay) : day && chart(day.rows, days.labels, byHour)}
    <div class="row">
      ${step(-1, "The day before", "‹")}<h3 id="report-day">${date}</h3>${step(1, "The day after", "›")}
      <span class="muted small">${clock(rows[index].duration)} recorded, ${clock(rows[index].uncovered)} without a file</span>
    </div>
    ${day ? strip(day, days.labels, minute) : html`<p class="muted small late">Loading the day…</p>`}`;
}

const card = (report, reports) => html`
  <h2>Reports</h2>
  ${reports.problem && html`
    <div id="reports-problem" class="notice error row" role="alert">
      <span class="name grows">${reports.problem}</span>
      <button onClick=${refreshReports}>Try again</button>
      ${(report.since || report.until || report.label) && html`<button onClick=${() => changeReport({ since: "", until: "", label: "" })}>Show the latest days</button>`}
    </div>`}
  ${reports.undated && html`
    <p id="reports-empty" class="muted">No recording has a known start. Run <code>earmark index FOLDER</code> on files whose names
      hold a date and time, or say how to read them with <code>--clock</code>.</p>`}
  ${reports.days ? body(report, reports) : reports.loading && html`<p class="muted small late">Summing…</p>`}`;

export function showReports() {
  show("reports-card", ({ address, reports, playback }) => [address.report, reports, playback.segment], card);
}
