// The open recording's downloads: its segments in a format, and its audio cut by them.

import {
  changeOutput, downloadCut, downloadSegmentAudio, downloadSegments, hasSegmentAudio, TIMECODED,
} from "../actions/downloads.js";
import { openLabelFile } from "../actions/labelfiles.js";
import { clock } from "../state/amounts.js";
import { WHOLE_FORMATS } from "../state/labelfiles.js";
import { cutWarnings } from "../state/messages.js";
import { isStored, isUnsaved, labelsOf, selectedOf } from "../state/recording.js";
import { shownRecording } from "../state/store.js";
import { byId, choose, html, onFiles, show } from "./dom.js";
import { formatOptions } from "./formats.js";

const FRAME_RATES = [23.976, 24, 25, 29.97, 30, 48, 50, 59.94, 60];
const CUTS = { keep: "Keep only the", remove: "Remove the", split_at: "Split at the" };
const CUT_FORMATS = {
  Audio: { "": "as the source", wav: "WAV", flac: "FLAC", mp3: "MP3", m4a: "M4A", opus: "Opus" },
  Video: { mp4: "MP4 video", mkv: "MKV video", mov: "MOV video" },
  Timeline: { otio: "OpenTimelineIO", fcp7xml: "Premiere Pro (XML)" },
};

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
    <button id="open-labels" class="quiet" onClick=${() => byId("label-file").click()}>Open a label file</button>
    <input id="label-file" type="file" hidden onChange=${onFiles(([file]) => openLabelFile(recording.id, file))} />
    ${!isStored(recording) && isUnsaved(recording) && !WHOLE_FORMATS.includes(format) && html`
      <p id="lossy" class="muted small">Your corrections cannot be opened again from this format. To keep them, download JSON too.</p>`}
  </div>`;

function cutFormats({ analysis: { audio }, output }) {
  // A broadcast WAV has a frame rate too.
  const isVideo = audio.frame_rate && !audio.time_reference;
  return html`
    <select id="cut-format" aria-label="Format of the cut" value=${output.cutFormat} onChange=${changed("cutFormat")}>
      ${Object.entries(CUT_FORMATS).filter(([group]) => isVideo || group !== "Video").map(([group, formats]) => html`
        <optgroup label=${group}>
          ${Object.entries(formats).map(([format, title]) => html`<option value=${format}>${format ? title : `Audio ${title}`}</option>`)}
        </optgroup>`)}
    </select>`;
}

function audioRow(recording) {
  const { output: { cut, cutFormat, sparesSpeech }, copy, origin, edits } = recording;
  // The server cuts by what is saved.
  const awaitsPreview = !copy && Boolean(edits.settled);
  const [labels, selected] = [labelsOf(recording), selectedOf(recording)];
  const label = labels.includes(recording.output.label) ? recording.output.label : labels[0];
  const maySpare = cut === "remove" && label !== "speech" && labels.includes("speech");
  const query = { [cut]: label, unless: maySpare && sparesSpeech ? "speech" : null, format: cutFormat };
  return html`
    <h3>Cut</h3>
    <div class="row spread">
      ${copy || origin.source ? html`
        <div class="row">
          <select id="cut" aria-label="How to cut" value=${cut} onChange=${changed("cut")}>
            ${Object.entries(CUTS).map(([value, text]) => html`<option value=${value}>${text}</option>`)}
          </select>
          <select id="cut-label" aria-label="Label to cut by" value=${label} onChange=${changed("label")}>
            ${labels.map((name) => html`<option value=${name}>${name}</option>`)}
          </select>
          ${maySpare && html`
            <label><input id="spare" type="checkbox" checked=${sparesSpeech} onChange=${changed("sparesSpeech")} /> except where someone speaks</label>`}
          ${cutFormats(recording)}
          <button id="download-cut" disabled=${awaitsPreview} title=${awaitsPreview ? "Keep or discard the preview first." : null}
            onClick=${() => downloadCut(query)}>Download the cut</button>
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
