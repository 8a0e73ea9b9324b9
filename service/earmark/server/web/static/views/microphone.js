// The microphone's panel: its level, a light per label, and what was heard.

import { closeMicrophone, stopListening } from "../actions/microphone.js";
import { clock } from "../state/amounts.js";
import { conclusion, describeSegment, isBehind, isCurrent, isMuted } from "../state/microphone.js";
import { watch } from "../state/store.js";
import { byId, html, show, styleOf } from "./dom.js";

const TITLES = {
  connecting: "Waiting for the service…",
  asking: "Waiting for the microphone…",
  listening: "Listening",
  stopping: "The microphone is off. Waiting for the last results…",
  stopped: "The microphone is off",
};
const FLOOR_DB = -70;

function panel(microphone) {
  if (!microphone) return null;
  const { phase, labels, log, decibels, analysed } = microphone;
  const listening = phase === "listening";
  const behind = listening && isBehind(microphone);
  const light = (label, index) => {
    const on = isCurrent(microphone) && log.some((segment) => segment.label === label && segment.end === null);
    return html`<span class="light row ${styleOf(index)} ${on ? "on" : ""}"><span class="swatch" />${label}</span>`;
  };
  const entry = (segment) => html`
    <li key=${`${segment.label} ${segment.start}`} class="time">${describeSegment(microphone, segment)}</li>`;
  return html`
    <div class="row spread">
      <h2>${TITLES[behind ? "connecting" : phase]}</h2>
      ${phase === "stopped" || phase === "stopping"
        ? html`<button id="close-microphone" onClick=${closeMicrophone}>Close</button>`
        : html`<button id="stop-listening" onClick=${stopListening}>Stop</button>`}
    </div>
    ${listening && html`
      <label class="row muted">Level
        <meter id="level" class="grows" min=${FLOOR_DB} max="0" high="-3" optimum="-20" value=${decibels} />
      </label>
      <div id="live-lights" class="row">${labels.map(light)}</div>`}
    ${behind && html`
      <p id="behind" class="notice" role="status">
        There is no word on the sound after ${clock(analysed)}. The connection or the service is slow, or has stopped.
      </p>`}
    ${listening && isMuted(microphone) && html`
      <p id="muted" class="notice" role="status">
        No sound is coming in. The microphone may be muted, or the browser may be using another one.
      </p>`}
    <ol id="live-log" class="log" aria-live="polite">${log.map(entry)}</ol>
    ${phase === "stopped" && conclusion(microphone) && html`<p id="conclusion" class="muted">${conclusion(microphone)}</p>`}`;
}

export function showMicrophone() {
  show("live", ({ microphone }) => [microphone], panel);
  watch(({ microphone }) => [microphone?.phase], (phase) => {
    byId("live").hidden = !phase;
    byId("listen").disabled = Boolean(phase) && phase !== "stopped";
  });
}
