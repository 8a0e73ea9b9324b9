// Named sounds: choosing those to listen for, and the lists that offer them.

import { addSound, chooseSounds, loadCatalogue, toggleSound } from "../actions/sounds.js";
import { clock } from "../state/amounts.js";
import { counted } from "../state/messages.js";
import { laneOf } from "../state/recording.js";
import { addableSounds } from "../state/sounds.js";
import { total } from "../state/spans.js";
import { byId, html, show } from "./dom.js";

const MOST_NAMED = 5;

/** For a list of labels: the sounds that it does not have yet. */
export function soundOptions(sounds, labels = [], textOf = (sound) => sound, title = "Named sounds") {
  const others = sounds.filter((sound) => !labels.includes(sound));
  return others.length > 0 && html`
    <optgroup label=${title}>${others.map((sound) => html`<option value=${sound}>${textOf(sound)}</option>`)}</optgroup>`;
}

export const unsearchedNotice = (count) => count > 0 && html`
  <p id="unsearched" class="notice">
    Nothing is known of that sound in ${counted(count, "recording")}, whose models did not listen for it.
    To include them, run <code>earmark index</code> again.
  </p>`;

export function soundAdder(recording) {
  const sounds = addableSounds(recording);
  const seconds = (sound) => total(laneOf(recording, sound));
  const heard = sounds.filter(seconds).sort((a, b) => seconds(b) - seconds(a));
  const add = ({ target }) => {
    addSound(target.value);
    target.value = "";
  };
  return sounds.length > 0 && html`
    <select id="add-sound" aria-label="Add a named sound" onChange=${add}>
      <option value="">Add a named sound${heard.length > 0 && ` (${heard.length} heard)`}…</option>
      ${soundOptions(heard, [], (sound) => `${sound} ${clock(seconds(sound))}`, "Heard here")}
      ${soundOptions(sounds, heard, undefined, recording.origin.kind === "file" ? "Listen for" : "Not heard")}
    </select>`;
}

function chooser(catalogue, chosen) {
  const box = ({ name, description, weak }) => html`
    <label key=${name} title=${description}>
      <input type="checkbox" value=${name} checked=${chosen.includes(name)} onChange=${() => toggleSound(name)} /> ${name}
      ${weak && html` <span class="badge" title="Found less reliably than the others">weak</span>`}
    </label>`;
  const named = chosen.length > MOST_NAMED ? counted(chosen.length, "named sound") : new Intl.ListFormat("en").format(chosen);
  return html`
    <summary>${named ? `Also listening for ${named}` : "Also listen for a dog, a siren or another named sound…"}</summary>
    ${catalogue?.length === 0 && html`<p class="muted small">This service’s models have no named sounds.</p>`}
    ${catalogue?.length > 0 && html`
      <div class="boxes small" role="group" aria-label="Named sounds">${catalogue.map(box)}</div>
      <p class="row muted small">
        The next files and the microphone get a lane or a light for each.
        <button id="no-sounds" class="quiet" disabled=${!chosen.length} onClick=${() => chooseSounds([])}>Clear</button>
      </p>`}`;
}

export function showSounds() {
  show("sounds", ({ catalogue, choices }) => [catalogue, choices.sounds], chooser);
  byId("sounds").ontoggle = ({ target }) => target.open && loadCatalogue();
}
