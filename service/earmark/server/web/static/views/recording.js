// The open recording's card, apart from its timeline: tabs, heading, notices and tools.

import { linkTo } from "../actions/address.js";
import { acceptDoubtedCopy, attachCopy } from "../actions/copy.js";
import { addLabel, redo, remove, undo } from "../actions/edits.js";
import { listenToTrack } from "../actions/files.js";
import { canPlay, isPlaying, toggle } from "../actions/playback.js";
import { close } from "../actions/recordings.js";
import { retryCuts } from "../actions/thresholds.js";
import { showing } from "../state/address.js";
import { clock, timeTaken } from "../state/amounts.js";
import { inPlainWords } from "../state/messages.js";
import { isUnsaved, LONGEST_LABEL, missingCuts, selectedOf } from "../state/recording.js";
import { shownRecording, watch } from "../state/store.js";
import { heardTrack, nameWithTrack, trackChoices } from "../state/tracks.js";
import { byId, choose, html, onFiles, show } from "./dom.js";
import { previewNotice, safety, savingNotices } from "./saving.js";
import { soundAdder } from "./sounds.js";
import { zoomBy } from "./timeline.js";

function tabs(recordings, shown) {
  const all = Object.values(recordings);
  const tab = (recording) => html`
    <span key=${recording.id} class="tab" aria-current=${recording.id === shown?.id}>
      <a href=${linkTo(showing(recording.id))} title=${nameWithTrack(recording.analysis)}>${nameWithTrack(recording.analysis)}</a>
      ${recording.waiting && html`<span class="badge">ready</span>`}
      ${(isUnsaved(recording) || recording.stranded?.length > 0) && html`<span class="badge">not saved</span>`}
      <button class="icon" aria-label="Close ${recording.analysis.audio.name}" onClick=${() => close(recording.id)}>×</button>
    </span>`;
  return all.some(({ id }) => id !== shown?.id) && all.map(tab);
}

function heading(recording) {
  const { audio: { duration, codec, sample_rate: rate, channels }, timing } = recording.analysis;
  const facts = [
    clock(duration), codec, `${rate / 1000} kHz`, channels === 1 ? "mono" : `${channels} channels`,
    `analysed in ${timeTaken(timing.total_ms / 1000)}`,
  ];
  return html`
    <div class="heading">
      <div class="name">
        <h2 id="title">${nameWithTrack(recording.analysis)}</h2>
        <p class="row muted facts">
          <span id="facts">${facts.join(" · ")}</span>
          ${safety(recording)}
        </p>
      </div>
      <button id="close" class="icon" aria-label="Close this recording" title="Close" onClick=${() => close(recording.id)}>×</button>
    </div>`;
}

function copyNotice({ id, doubted, analysis }) {
  const { copy, reason, problem } = doubted ?? {};
  const text = problem ?? (reason ? `${copy.file.name} does not seem to be the recording ${analysis.audio.name}: ${reason}.`
    : "No sound: the server keeps this recording’s results, but not its audio.");
  return html`
    <div id="silent" class="notice row ${doubted ? "error" : ""}" role="status">
      <span class="name grows">${text}</span>
      <button id="attach" onClick=${() => byId("copy").click()}>Choose your copy</button>
      ${reason && html`<button onClick=${() => acceptDoubtedCopy(id)}>Use it anyway</button>`}
    </div>`;
}

function trackNotice(recording, tracks) {
  const [choices, heard] = [trackChoices(tracks), heardTrack(tracks)];
  const change = ({ target }) => {
    listenToTrack(recording, target.value);
    // The list names what the lanes show, until the new analysis has come.
    target.value = heard;
  };
  return html`
    <div id="tracks" class="notice row">
      <span class="grows">This file has ${tracks.length} audio tracks. ${heard === "all" ? "Their mix" : `Only track ${heard}`} was analysed.</span>
      <label class="row">Listen to
        <select id="track" value=${heard} onChange=${change}>${choices.map(([value, text]) => html`<option value=${value}>${text}</option>`)}</select>
      </label>
    </div>`;
}

function warningNotices(recording) {
  const tracks = recording.origin.kind !== "archive" && recording.copy?.analysis.audio.tracks;
  const warnings = recording.analysis.warnings.filter(({ code }) => !(tracks && code === "other_tracks"));
  return html`
    ${warnings.length > 0 && html`<ul id="warnings" class="notice">${warnings.map((warning) => html`<li>${inPlainWords(warning)}</li>`)}</ul>`}
    ${tracks && trackNotice(recording, tracks)}`;
}

const notices = (recording) => html`
  ${warningNotices(recording)}
  ${(!canPlay(recording) || recording.doubted) && copyNotice(recording)}
  ${savingNotices(recording)}
  ${recording.cutProblem && missingCuts(recording).length > 0 && html`
    <div id="cut-problem" class="notice error row" role="alert">
      <span class="name grows">The segments do not follow the new threshold yet. ${recording.cutProblem}</span>
      <button onClick=${() => retryCuts(recording.id)}>Try again</button>
    </div>`}`;

function tools(recording, choices, { status }) {
  const selected = selectedOf(recording);
  const checkbox = (id, name, text, kind = "") => html`
    <label class=${kind}><input id=${id} type="checkbox" checked=${choices[name]} onChange=${choose(name)} /> ${text}</label>`;
  return html`
    <div class="row">
      <button id="play" class="primary" disabled=${!canPlay(recording)} onClick=${toggle}>${isPlaying() ? "Pause" : "Play"}</button>
      <output id="position" class="time" aria-live="off" />
      ${isPlaying() && status === "loading" && html`<span id="preparing" class="muted late">Preparing the sound…</span>`}
    </div>
    <div class="row">
      <button id="zoom-out" aria-label="Zoom out" onClick=${() => zoomBy(0.5)}>−</button>
      <button id="zoom-in" aria-label="Zoom in" onClick=${() => zoomBy(2)}>+</button>
    </div>
    <div class="row">
      <button id="undo" disabled=${!recording.past.length} onClick=${undo}>Undo</button>
      <button id="redo" disabled=${!recording.future.length} onClick=${redo}>Redo</button>
      <button id="delete" disabled=${!selected} onClick=${() => remove(selected)}>Delete segment</button>
    </div>
    <div class="row options">
      ${checkbox("touch-edits", "touchEdits", "Edit by touch", "for-touch")}
      ${checkbox("show-scores", "scores", "Scores")}
    </div>`;
}

function labelForm(recording) {
  const submit = (event) => {
    event.preventDefault();
    addLabel(event.target.elements.label.value);
    event.target.reset();
    byId("timeline").focus({ preventScroll: true });
  };
  return html`
    <form class="row small" onSubmit=${submit}>
      <input id="new-label" name="label" type="text" aria-label="New label" placeholder="New label"
        required pattern="(?!\\s*\\*\\s*$).*\\S.*" maxlength=${LONGEST_LABEL} />
      <button id="add-label">Add a lane</button>
      ${soundAdder(recording)}
    </form>`;
}

export function showRecording() {
  show("result-foot", () => [shownRecording()], (recording) => recording && html`${previewNotice(recording)}${labelForm(recording)}`);
  byId("copy").onchange = onFiles(([file]) => attachCopy(file));
  show("tabs", ({ recordings, shown, address }) => [recordings, shown, address.search], tabs);
  watch(({ shown }) => [shown], () => {
    const tab = byId("tabs").querySelector("[aria-current=true]");
    if (tab) byId("tabs").scrollLeft = tab.offsetLeft - (byId("tabs").clientWidth - tab.offsetWidth) / 2;
  });
  show("result-head", ({ choices, playback }) => [shownRecording(), choices, playback], (recording, choices, playback) =>
    recording && html`
      ${heading(recording)}
      ${notices(recording)}
      <div class="row spread toolbar">${tools(recording, choices, playback)}</div>`);
  watch(({ playhead }) => [playhead, byId("position")], (playhead, output) => {
    if (output) output.value = clock(playhead);
  });
  watch(({ shown }) => [shown], (shown) => {
    byId("result").hidden = !shown;
    document.title = shown ? `${shownRecording().analysis.audio.name} · Earmark` : "Earmark";
  });
}
