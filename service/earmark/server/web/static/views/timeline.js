// The timeline: the ruler, the waveform, a lane per label and the playhead.

import { seek } from "../actions/playback.js";
import { correctionsOf, labelsOf, laneOf, missingCuts, resultOf, selectedOf, sustainOf, thresholdOf } from "../state/recording.js";
import { shownRecording, state, watch } from "../state/store.js";
import { comparisonRows } from "./comparison.js";
import { byId } from "./dom.js";
import { Lane } from "./lane.js";
import { bindStretch, drawStretch } from "./stretch.js";
import { Viewport } from "./viewport.js";

let viewport = null;
let lanes = [];
let frame = 0;
/** By a recording's range, the stretch that was last drawn of it. */
const places = new WeakMap();

export const zoomBy = (factor) => viewport.zoom(factor, state.playhead);

function movePlayhead() {
  const { x, width } = viewport.snapshot();
  byId("playhead").hidden = x(state.playhead) < 0 || x(state.playhead) > width;
  byId("playhead").style.left = `${x(state.playhead)}px`;
}

function draw() {
  const recording = shownRecording();
  if (!recording) return;
  const screen = viewport.snapshot();
  const { scores } = resultOf(recording);
  const [selected, missing] = [selectedOf(recording), missingCuts(recording)];
  places.set(recording.range, viewport.place);
  viewport.drawRuler(screen);
  drawStretch(screen, recording);
  for (const lane of lanes) {
    const { label } = lane;
    lane.draw(screen, {
      segments: laneOf(recording, label),
      drawn: new Set(correctionsOf(recording, label).drawn),
      threshold: scores?.values[label] && thresholdOf(recording, label),
      sustain: sustainOf(recording, label),
      pending: missing.some((cut) => cut.label === label),
      scores: state.choices.scores ? scores : null,
      rows: state.choices.others ? comparisonRows(recording, label) : [],
      selected,
    });
  }
  movePlayhead();
}

function redraw() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
}

function onWheel(event) {
  const { start, pxPerS } = viewport.snapshot();
  const offset = event.clientX - byId("timeline").getBoundingClientRect().left;
  const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
  if (event.ctrlKey || event.metaKey) viewport.zoom(event.deltaY < 0 ? 1.25 : 0.8, start + offset / pxPerS);
  else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) viewport.scrollBy(sideways);
  else return;
  event.preventDefault();
}

export function showTimeline() {
  watch(() => {
    const { range, analysis, copy } = shownRecording() ?? {};
    return [range, analysis?.peaks ?? copy?.analysis.peaks];
  }, (range, peaks) => {
    viewport?.destroy();
    viewport = range && new Viewport(range, peaks, { onChange: redraw, onSeek: seek });
    if (places.get(range)?.zoom > 1) viewport.restore(places.get(range));
    byId("no-peaks").hidden = Boolean(peaks);
  });
  watch(() => [viewport, shownRecording() && labelsOf(shownRecording()).join("\n")], () => {
    const labels = viewport ? labelsOf(shownRecording()) : [];
    lanes = labels.map((label, index) => new Lane(label, index, viewport, redraw));
    byId("lanes").replaceChildren(...lanes.map((lane) => lane.node));
    draw();
  });
  watch(({ choices }) => [shownRecording(), choices], redraw);
  watch(({ choices }) => [choices.touchEdits], (on) => byId("timeline").classList.toggle("touch-edits", on));
  let last = {};
  watch(({ playhead, cue }) => [playhead, cue], (playhead, cue) => {
    // The timeline follows the sound until the user scrolls away from it, and never slides under a drag.
    const follows = cue !== last.cue || viewport?.shows(last.playhead);
    last = { playhead, cue };
    if (!viewport) return;
    if (follows && !lanes.some((lane) => lane.dragging)) viewport.reveal(playhead);
    movePlayhead();
  });
  watch(({ shown }) => [shown], (shown) => shown?.segment && viewport.frame(shown.segment));
  // The waveform reports a new width only once it has settled. Until then a tap would miss its segment.
  new ResizeObserver(redraw).observe(byId("waveform"));
  bindStretch(() => viewport);
  byId("timeline").addEventListener("wheel", onWheel, { passive: false });
  matchMedia("(prefers-color-scheme: dark)").onchange = () => viewport?.recolour();
}
