// Whether the open recording's corrections are safe, and the questions that this raises.

import { discardStranded, keepMine, retrySaving, takeTheirs } from "../actions/autosave.js";
import { downloadDraft } from "../actions/downloads.js";
import { confirmAsItIs, discardPreview, keepPreview, revert } from "../actions/edits.js";
import { toggleHistory } from "../actions/revisions.js";
import { isEdited, isStored, isUnsaved, missingCuts, safetyOf } from "../state/recording.js";
import { html } from "./dom.js";
import { historyPanel } from "./revisions.js";

export const safety = (recording) => html`
  <span id="safety" class="badge" role="status">${safetyOf(recording)}</span>
  ${isEdited(recording) && html`
    <button id="revert" class="quiet small" title="Back to what the model found" onClick=${revert}>Revert</button>`}
  ${isStored(recording) && !isEdited(recording) && html`
    <button id="confirm" class="quiet small" title="Save that you have checked it and found nothing to correct"
      disabled=${Boolean(recording.edits.settled)} onClick=${confirmAsItIs}>Right as it is</button>`}
  ${isStored(recording) && html`
    <button id="show-history" class="quiet small" aria-expanded=${Boolean(recording.history)}
      onClick=${() => toggleHistory(recording.id)}>History</button>`}`;

const problemNotice = ({ id, saveProblem: { message, lasting } }) => html`
  <div id="save-problem" class="notice error row" role="alert">
    <span class="name grows">
      Your corrections are not saved yet, and this browser keeps them. ${message} ${!lasting && "Saving goes on by itself."}
    </span>
    ${lasting && html`<button onClick=${() => retrySaving(id)}>Try again</button>`}
  </div>`;

const conflictNotice = ({ id, conflict }) => html`
  <div id="conflict" class="notice error row" role="alert">
    <span class="name grows">
      This recording was changed elsewhere while you corrected it.
      ${conflict.length > 0 && ` The two versions differ in ${new Intl.ListFormat("en").format(conflict)}.`}
      ${" "}The lanes show yours, which is not saved. If you keep it, what others saved stays in the history.
    </span>
    <button id="keep-mine" onClick=${() => keepMine(id)}>Keep mine</button>
    <button id="take-theirs" onClick=${() => takeTheirs(id)}>Take theirs</button>
  </div>`;

const strandedNotice = (recording, draft) => html`
  <div key=${draft.key} class="notice error row stranded" role="alert">
    <span class="name grows">
      The file has changed since you corrected it. Your last corrections are for its earlier sound, so they were not saved.
    </span>
    <button onClick=${() => downloadDraft(recording, draft)}>Download them</button>
    <button onClick=${() => discardStranded(recording.id, draft)}>Discard them</button>
  </div>`;

export const savingNotices = (recording) => html`
  ${recording.history && historyPanel(recording)}
  ${recording.conflict && conflictNotice(recording)}
  ${recording.stranded?.map((draft) => strandedNotice(recording, draft))}
  ${recording.saveProblem && isUnsaved(recording) && problemNotice(recording)}`;

/** It stands under the lanes, so that a slider does not move away from the pointer. */
export const previewNotice = (recording) => recording.edits.settled && html`
  <div id="preview" class="notice row" role="status">
    <span class="grows">
      The lanes show a preview of another ${recording.edits.model === recording.edits.settled.model ? "threshold" : "model"}.
      It is not saved unless you keep it.
    </span>
    <button id="keep-preview" disabled=${missingCuts(recording).length > 0} onClick=${keepPreview}>Keep</button>
    <button id="discard-preview" onClick=${discardPreview}>Discard</button>
  </div>`;
