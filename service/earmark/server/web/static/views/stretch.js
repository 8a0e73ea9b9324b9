// The stretch to search by: dragged on the waveform, typed, or that of the selected segment.

import { canBeExample, findSimilar, selectStretch } from "../actions/examples.js";
import { clock, parseAmount } from "../state/amounts.js";
import { usualStretch } from "../state/examples.js";
import { selectedOf } from "../state/recording.js";
import { shownRecording, state } from "../state/store.js";
import { byId, html, show } from "./dom.js";

const SLOP_PX = 4;

const stretchOf = (recording, playhead) => recording.stretch
  ?? (recording.selected?.end > recording.selected?.start ? recording.selected : usualStretch(recording.range, playhead));
const within = ({ start, end }, time) => Math.min(Math.max(time, start), end);

export function drawStretch({ x, width }, recording) {
  // A link may select a stretch that is no segment, such as a hit.
  const stretch = recording.stretch ?? (!selectedOf(recording) && recording.selected);
  const node = byId("stretch");
  const [left, right] = stretch ? [Math.max(0, x(stretch.start)), Math.min(width, x(stretch.end))] : [0, 0];
  node.hidden = right <= left;
  Object.assign(node.style, { left: `${left}px`, width: `${right - left}px` });
}

/** A finger scrolls the waveform instead. `viewport` gives the present one. */
export function bindStretch(viewport) {
  const node = byId("waveform");
  node.addEventListener("pointerdown", (down) => {
    const { top, left } = node.getBoundingClientRect();
    // Under the waveform lies its scroll bar.
    if (down.button || down.pointerType !== "mouse" || down.clientY > top + 0.85 * node.clientHeight) return;
    const [{ start, pxPerS }, { range }] = [viewport().snapshot(), viewport()];
    const timeAt = ({ clientX }) => within(range, start + (clientX - left) / pxPerS);
    node.onpointermove = (event) => {
      if (!event.buttons || (!node.hasPointerCapture(down.pointerId) && Math.abs(event.clientX - down.clientX) < SLOP_PX)) return;
      node.setPointerCapture(down.pointerId);
      selectStretch({ start: Math.min(timeAt(down), timeAt(event)), end: Math.max(timeAt(down), timeAt(event)) });
    };
    document.addEventListener("pointerup", () => { node.onpointermove = null; }, { once: true });
  });
}

function bar(recording, playhead) {
  const { start, end } = stretchOf(recording, playhead);
  const field = (edge, text, time) => {
    const typed = ({ target }) => {
      const seconds = parseAmount(target.value)?.seconds;
      selectStretch({ start, end, [edge]: within(recording.range, seconds ?? time) });
    };
    return html`<label class="row muted">${text} <input id="stretch-${edge}" type="text" class="time" value=${clock(time)} onChange=${typed} /></label>`;
  };
  const submit = (event) => {
    event.preventDefault();
    findSimilar(stretchOf(shownRecording(), playhead));
  };
  return html`
    <form class="row" aria-label="Search by example" onSubmit=${submit}>
      <button id="search-stretch">Find similar</button>
      ${field("start", "from", start)} ${field("end", "to", end)}
      <span class="muted small for-mouse">Drag on the waveform to select a stretch.</span>
    </form>`;
}

export function showStretch() {
  // Not at every step of the playhead, which would overwrite what is being typed.
  show("stretch-bar", ({ cue, playback }) => [shownRecording(), cue, playback.status], (recording) =>
    recording && canBeExample(recording) && bar(recording, state.playhead));
}
