// The keys of the timeline.

import { place, redo, remove, select, undo } from "../actions/edits.js";
import { hear, seek, toggle } from "../actions/playback.js";
import { clock } from "../state/amounts.js";
import { shifted } from "../state/corrections.js";
import { labelsOf, segmentsOf, selectedOf } from "../state/recording.js";
import { shownRecording, state } from "../state/store.js";
import { byId } from "./dom.js";
import { zoomBy } from "./timeline.js";

const NUDGE_S = 0.1;

const onSelected = (action) => () => {
  const segment = selectedOf(shownRecording());
  if (segment) action(segment);
};
const reshape = (spanOf) => onSelected((segment) => place(segment.label, spanOf(segment), segment));
const nudge = (seconds) => reshape((segment) => shifted(segment, seconds, shownRecording().range));
const jump = (direction) => ({ shiftKey }) => seek(state.playhead + direction * (shiftKey ? 10 : 1));

function add(lane) {
  const label = labelsOf(shownRecording())[lane];
  if (label) place(label, { start: state.playhead, end: state.playhead + 1 });
}

function step(direction) {
  const segments = segmentsOf(shownRecording());
  const index = segments.indexOf(selectedOf(shownRecording()));
  const next = index >= 0 ? segments[index + direction]
    : direction > 0 ? segments.find((s) => s.start >= state.playhead)
    : segments.findLast((s) => s.start < state.playhead);
  if (!next) return;
  select(next);
  seek(next.start);
  byId("announcement").textContent = `${next.label}, ${clock(next.start)} to ${clock(next.end)}`;
}

const KEYS = {
  " ": ({ repeat }) => repeat || toggle(),
  arrowleft: jump(-1),
  arrowright: jump(1),
  home: () => seek(shownRecording().range.start),
  end: () => seek(shownRecording().range.end),
  arrowup: () => step(-1),
  arrowdown: () => step(1),
  enter: onSelected(hear),
  delete: onSelected(remove),
  backspace: onSelected(remove),
  ",": nudge(-NUDGE_S),
  ".": nudge(NUDGE_S),
  i: reshape(({ end }) => ({ start: state.playhead, end })),
  o: reshape(({ start }) => ({ start, end: state.playhead })),
  "+": () => zoomBy(2),
  "=": () => zoomBy(2),
  "-": () => zoomBy(0.5),
  ...Object.fromEntries(Array.from({ length: 9 }, (_, lane) => [lane + 1, () => add(lane)])),
};
const COMMANDS = { z: ({ shiftKey }) => (shiftKey ? redo : undo)(), y: redo };

/** Whether the focused control needs this key. */
function isTaken(target, key) {
  if (target.closest("dialog, select, form, input[type=text]")) return true;
  if (key === " ") return target.matches("button:not(.segment), summary, input:not([type=range])");
  if (key === "home" || key === "end") return target.matches("input");
  if (key === "enter") return target.matches("button:not(.segment), a, summary");
  return key.startsWith("arrow") && target.matches("input:not([type=checkbox])");
}

/** Keys are for a recording that has the focus, and whose lanes the user can see. Space needs only its card. */
function isForRecording(target, key) {
  const { top, bottom } = byId(key === " " ? "result" : "lanes").getBoundingClientRect();
  return state.shown && target.closest("#result") && bottom > 0 && top < innerHeight && !isTaken(target, key);
}

export function bindKeyboard() {
  document.addEventListener("keydown", (event) => {
    const key = event.key?.toLowerCase();
    const action = (event.ctrlKey || event.metaKey ? COMMANDS : KEYS)[key];
    if (!action || event.altKey || !isForRecording(event.target, key)) return;
    event.preventDefault();
    action(event);
  });
  // Firefox presses a button when Space comes up again.
  document.addEventListener("keyup", (event) => {
    if (event.key === " " && isForRecording(event.target, " ")) event.preventDefault();
  });
  // A control that has the focus needs Space. One that was clicked gives the focus back, so that Space plays.
  byId("result").addEventListener("click", ({ target, detail }) => {
    if (!detail || !target.closest("button, summary, label:has([type=checkbox], [type=radio])")) return;
    setTimeout(() => byId("timeline").focus({ preventScroll: true }));
  });
}
