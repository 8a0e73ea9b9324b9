// What the Archive's lists share: a recording's link, and the button that plays a stretch of it.

import { linkTo } from "../actions/address.js";
import { isHeard, toggleSegment } from "../actions/playback.js";
import { archiveId, showing } from "../state/address.js";
import { clock } from "../state/amounts.js";
import { html } from "./dom.js";

export const nameLink = ({ id, name, source }, segment) => html`
  <a class="opens" title=${source} href=${linkTo(showing(archiveId(id), segment))}>${name}</a>`;

export function playButton(segment) {
  const { name, label, start, source } = segment;
  const verb = isHeard(segment) ? "Stop" : "Play";
  return html`
    <button type="button" class="hear ${verb === "Stop" ? "primary" : ""}" aria-label="${verb} ${label} at ${clock(start)} in ${name}"
      disabled=${!source} title=${source ? null : "The audio of an upload is not kept."}
      onClick=${() => toggleSegment(segment)}>${verb}</button>`;
}
