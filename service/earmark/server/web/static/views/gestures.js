// What a mouse or a finger does on a lane. A finger only listens and scrolls, unless told to edit.

import { place, stay } from "../actions/edits.js";
import { hear, seek } from "../actions/playback.js";
import { shifted } from "../state/corrections.js";
import { state } from "../state/store.js";

export const EDGE_PX = 7;
// A press that moves less than `slop` is a click that slipped.
const MOUSE = { edge: EDGE_PX + 2, slop: 10 };
const FINGER = { edge: 20, slop: 12 };

/**
 * Returns a function that says whether the slider's value is meant. A browser moves a slider under
 * any finger, also under one that only scrolls the page.
 */
export function bindSlider(slider) {
  let finger = null;
  slider.addEventListener("pointerdown", ({ pointerType, clientX, clientY }) => {
    finger = pointerType === "touch" ? { clientX, clientY, doing: null } : null;
  });
  slider.addEventListener("touchmove", ({ targetTouches: [{ clientX, clientY }] }) => {
    if (!finger || finger.doing) return;
    const [across, along] = [Math.abs(clientX - finger.clientX), Math.abs(clientY - finger.clientY)];
    if (Math.max(across, along) >= FINGER.slop) finger.doing = state.choices.touchEdits && across > along ? "edit" : "scroll";
  }, { passive: true });
  for (const type of ["touchend", "touchcancel"]) slider.addEventListener(type, () => setTimeout(() => { finger = null; }));
  return () => !finger || finger.doing === "edit";
}

/** `onDraft` gets the segment as it is being dragged, and null at the end. */
export function bindGestures(track, label, viewport, onDraft) {
  track.onpointerdown = (down) => {
    if (down.button || !down.isPrimary) return;
    const byMouse = down.pointerType === "mouse";
    const { edge, slop } = byMouse ? MOUSE : FINGER;
    const { start: left, pxPerS, x } = viewport.snapshot();
    const offset = (event) => event.clientX - track.getBoundingClientRect().left;
    const timeAt = (event) => left + offset(event) / pxPerS;
    const old = down.target.segment ?? null;
    const near = (time) => down.target.matches(".wide")
      && Math.abs(x(time) - offset(down)) <= Math.min(edge, down.target.offsetWidth / 3);
    // The end that stays put, unless the whole segment moves.
    const fixed = !old ? timeAt(down) : near(old.start) ? old.end : near(old.end) ? old.start : null;
    const spanAt = (event) => (fixed === null
      ? shifted(old, timeAt(event) - timeAt(down), viewport.range)
      : { start: Math.min(fixed, timeAt(event)), end: Math.max(fixed, timeAt(event)) });
    let [doing, lastX] = [null, down.clientX];

    stay();
    track.setPointerCapture(down.pointerId);
    track.onpointermove = (event) => {
      if (event.pointerId !== down.pointerId) return;
      const [across, along] = [Math.abs(event.clientX - down.clientX), Math.abs(event.clientY - down.clientY)];
      if (!doing && across >= slop && (byMouse || (state.choices.touchEdits && across > along))) doing = "edit";
      if (!doing && !byMouse && Math.max(across, along) >= slop) doing = "scroll";
      if (doing === "edit") onDraft({ ...spanAt(event), old });
      if (doing === "scroll") viewport.scrollBy(lastX - event.clientX);
      lastX = event.clientX;
    };
    const finish = () => {
      track.onpointermove = track.onpointerup = track.onpointercancel = null;
      document.removeEventListener("keydown", onKey);
      onDraft(null);
      // The segment's node may be replaced, and the keys would lose the focus with it.
      track.closest(".timeline")?.focus({ preventScroll: true });
    };
    const onKey = ({ key }) => key === "Escape" && finish();
    document.addEventListener("keydown", onKey);
    track.onpointerup = track.onpointercancel = (event) => {
      if (event.pointerId !== down.pointerId) return;
      finish();
      if (event.type === "pointercancel" || doing === "scroll") return;
      if (doing === "edit") place(label, spanAt(event), old);
      else if (old) hear(old);
      else seek(timeAt(event));
    };
  };
}
