// Whatever plays can be stopped: while its own button is out of sight, a bar stands in for it.

import { pause } from "../actions/playback.js";
import { clock } from "../state/amounts.js";
import { shownRecording, watch } from "../state/store.js";
import { byId, html, show } from "./dom.js";

export function showPlayer() {
  show("player", ({ playback }) => [playback.status !== "paused", playback.segment], (playing, segment) => playing && html`
    <div class="notice busy row">
      <span class="name grows">
        Playing ${segment ? `the ${segment.label} at ${clock(segment.start)} in ${segment.name}` : shownRecording()?.analysis.audio.name}
      </span>
      <button id="stop" onClick=${pause}>Stop</button>
    </div>`);
  const observer = new IntersectionObserver((entries) => { byId("player").hidden = entries.at(-1).isIntersecting; }, { threshold: 0.5 });
  const ownButton = ({ status, segment }) => status !== "paused" && document.querySelector(segment ? ".hear.primary" : "#play");
  watch(({ playback }) => [ownButton(playback)], (button) => {
    observer.disconnect();
    byId("player").hidden = Boolean(button);
    if (button) observer.observe(button);
  });
}
