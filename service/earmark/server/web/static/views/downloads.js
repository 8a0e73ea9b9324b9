// The open recording's downloads: its segments in a format, and its audio cut by them.

import {
  changeOutput, downloadCut, downloadSegmentAudio, downloadSegments, hasSegmentAudio, TIMECODED,
} from "../actions/downloads.js";
import { clock } from "../state/amounts.js";
import { cutWarnings } from "../state/messages.js";
import { labelsOf, selectedOf } from "../state/recording.js";
import { shownRecording } from "../state/store.js";
import { byId, choose, html, show } from "./dom.js";
import { formatOptions } from "./formats.js";

const FRAME_RATES = [23.976, 24, 25, 29.97, 30, 48, 50, 59.94, 60];
const CUTS = { keep: "Keep only the", remove: "Remove the", split_at: "Split at the" };

const changed = (name) => ({ target }) =>
  changeOutput({ [name]: target.type === "checkbox" ? target.checked : target.value });

function timecodeFields({ output, analysis: { audio } }) {
  const own = audio.frame_rate ? `${Number(audio.frame_rate.toFixed(3))}, as the video` : "24, by default";
  return html`
    <label class="row muted">Frames per second
      <select id="frame-rate" value=${output.frameRate} onChange=${changed("frameRate")}>
        <option value="">${own}</option>
        ${FRAME_RATES.map((rate) => html`<option value=${rate}>${rate}</option>`)}
      </select>
    </label>
    <label class="row muted">Start
      <input id="timecode" type="text" size="12" value=${output.timecode} onInput=${changed("timecode")}
        placeholder=${audio.timecode ?? "hh:mm:ss:ff"} />
    </label>`;
}

const segmentsRow = (recording, format) => html`
  <h3>Segments</h3>
  <div class="row">
    <select id="format" aria-label="Format to download" value=${format} onChange=${choose("format")}>${formatOptions()}</select>
    ${TIMECODED.includes(format) && timecodeFields(recording)}
    <button id="download" onClick=${downloadSegments}>Download</button>
  </div>`;

function audioRow(recording) {
  const { output: { cut, sparesSpeech }, copy } = recording;
  const [labels, selected] = [labelsOf(recording), selectedOf(recording)];
  const label = labels.includes(recording.output.label) ? recording.output.label : labels[0];
  const maySpare = cut === "remove" && label !== "speech" && labels.includes("speech");
  const query = { [cut]: label, unless: maySpare && sparesSpeech ? "speech" : null };
  return html`
    <h3>Audio</h3>
    <div class="row spread">
      ${copy ? html`
        <div class="row">
          <select id="cut" aria-label="How to cut" value=${cut} onChange=${changed("cut")}>
            ${Object.entries(CUTS).map(([value, text]) => html`<option value=${value}>${text}</option>`)}
          </select>
          <select id="cut-label" aria-label="Label to cut by" value=${label} onChange=${changed("label")}>
            ${labels.map((name) => html`<option value=${name}>${name}</option>`)}
          </select>
          ${maySpare && html`
            <label><input id="spare" type="checkbox" checked=${sparesSpeech} onChange=${changed("sparesSpeech")} /> except where someone speaks</label>`}
          <button id="download-cut" onClick=${() => downloadCut(query)}>Download audio</button>
        </div>` : html`
        <p class="muted">To keep or remove a label, ${" "}
          <button class="quiet" onClick=${() => byId("copy").click()}>choose your copy of the file</button>.
        </p>`}
      <button id="download-segment" disabled=${!selected || !hasSegmentAudio(recording, selected)}
        onClick=${() => downloadSegmentAudio(selected)}>
        Download ${selected ? `the ${selected.label} at ${clock(selected.start)}` : "the selected segment"}
      </button>
    </div>`;
}

function warningsRow({ output, analysis }) {
  const texts = cutWarnings(output.warnings, analysis.warnings);
  return html`
    <div id="cut-warnings" role="status">
      ${texts.length > 0 && html`<ul class="notice">${texts.map((text) => html`<li>${text}</li>`)}</ul>`}
    </div>`;
}

export function showDownloads() {
  show("downloads", ({ choices }) => [shownRecording(), choices.format], (recording, format) =>
    recording && [segmentsRow(recording, format), audioRow(recording), warningsRow(recording)]);
}
