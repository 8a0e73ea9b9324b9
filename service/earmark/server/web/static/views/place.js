// The user's place on the page: what they asked for comes into view, and a list is found as it was left.

import { state, watch } from "../state/store.js";
import { byId } from "./dom.js";

/** The link that was last followed out of a list, and how far down the window it stood. */
let left = null;

/** Scrolls only if the recording's name or some of its lanes are out of sight. */
function revealRecording() {
  const lanesHidden = byId("timeline").getBoundingClientRect().bottom > innerHeight;
  if (byId("result").getBoundingClientRect().top < 0 || lanesHidden) byId("tabs").scrollIntoView({ block: "start" });
}

/** Shows as much of the timeline as fits, with that lane in it, once the lanes have their new height. */
export function revealLane(label) {
  requestAnimationFrame(() => requestAnimationFrame(() => {
    const lane = [...byId("lanes").children].find(({ ariaLabel }) => ariaLabel === label);
    for (const node of [byId("timeline"), lane]) node?.scrollIntoView({ block: "nearest" });
  }));
}

function returnToList() {
  if (!left?.link.checkVisibility()) return;
  scrollBy(0, left.link.getBoundingClientRect().top - left.top);
  left.link.focus({ preventScroll: true });
  left = null;
}

/** Call this last, so that it finds the other views drawn. */
export function keepPlace() {
  document.addEventListener("click", ({ target }) => {
    const link = target.closest("a.opens");
    if (link) left = { link, top: link.getBoundingClientRect().top };
  });
  watch(({ shown }) => [shown], (shown) => {
    if (!shown) return returnToList();
    byId("timeline").focus({ preventScroll: true });
    return revealRecording();
  });
  watch(({ cue }) => [cue], () => {
    const { top, bottom } = byId("timeline").getBoundingClientRect();
    if (state.shown && (bottom < 0 || top > innerHeight)) revealRecording();
  });
  // An open batch comes into view, unless that would pull a recording from under the user's hands.
  watch(({ address, batches }) => [address.view === "analyse" && batches.items && byId(`batch-${batches.openId}`)], (node) => {
    if (node && !state.address.recording) node.scrollIntoView({ block: "nearest" });
  });
}
