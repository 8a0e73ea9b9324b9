// Starts the page. state/ holds what is true, actions/ change it, views/ draw it, and sound/ plays.

import { followAddress } from "./actions/address.js";
import { followDrafts } from "./actions/drafts.js";
import { askAfterRefusal } from "./actions/key.js";
import { prepareSound } from "./actions/playback.js";
import { followCorrections } from "./actions/autosave.js";
import { followThresholds } from "./actions/thresholds.js";
import { onUnauthorized } from "./api.js";
import { isUnsaved } from "./state/recording.js";
import { state } from "./state/store.js";
import { showArchive } from "./views/archive.js";
import { showBatches } from "./views/batches.js";
import { showComparison } from "./views/comparison.js";
import { showDownloads } from "./views/downloads.js";
import { showShell } from "./views/shell.js";
import { bindKeyboard } from "./views/keyboard.js";
import { showMicrophone } from "./views/microphone.js";
import { showRecording } from "./views/recording.js";
import { showTimeline } from "./views/timeline.js";

onUnauthorized(askAfterRefusal);
followDrafts();
followCorrections();
followThresholds();
prepareSound();

showShell();
showMicrophone();
showRecording();
showTimeline();
showDownloads();
showComparison();
showBatches();
showArchive();
bindKeyboard();

addEventListener("beforeunload", (event) => {
  if (state.transfers.length || Object.values(state.recordings).some(isUnsaved)) event.preventDefault();
});
followAddress();
