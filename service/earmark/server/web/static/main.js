// Starts the page. state/ holds what is true, actions/ change it, views/ draw it, and sound/ plays.

import { followSearch } from "./actions/archive.js";
import { followCorrections } from "./actions/autosave.js";
import { followBatches } from "./actions/batches.js";
import { followExamples } from "./actions/examples.js";
import { askAfterRefusal } from "./actions/key.js";
import { refreshLists } from "./actions/lists.js";
import { followAddress } from "./actions/navigation.js";
import { prepareSound } from "./actions/playback.js";
import { followRevisions } from "./actions/revisions.js";
import { followReports } from "./actions/reports.js";
import { followThresholds } from "./actions/thresholds.js";
import { onUnauthorized } from "./api.js";
import { isUnsaved } from "./state/recording.js";
import { state } from "./state/store.js";
import { showArchive } from "./views/archive.js";
import { showBatches } from "./views/batches.js";
import { showComparison } from "./views/comparison.js";
import { showDownloads } from "./views/downloads.js";
import { bindKeyboard } from "./views/keyboard.js";
import { showMicrophone } from "./views/microphone.js";
import { keepPlace } from "./views/place.js";
import { showPlayer } from "./views/player.js";
import { showRecording } from "./views/recording.js";
import { showDetached } from "./views/revisions.js";
import { showReports } from "./views/reports.js";
import { showShell } from "./views/shell.js";
import { bindExampleDrops } from "./views/similar.js";
import { showSounds } from "./views/sounds.js";
import { showStretch } from "./views/stretch.js";
import { showTimeline } from "./views/timeline.js";

onUnauthorized(askAfterRefusal);
followThresholds();
prepareSound();
followAddress();
followCorrections(refreshLists);
followRevisions();
followBatches();
followSearch();
followReports();
followExamples();

showShell();
showSounds();
showMicrophone();
showRecording();
showTimeline();
showStretch();
showDownloads();
showComparison();
showBatches();
showArchive();
showReports();
showDetached();
showPlayer();
bindKeyboard();
bindExampleDrops();
keepPlace();

addEventListener("beforeunload", (event) => {
  if (state.transfers.length || Object.values(state.recordings).some(isUnsaved)) event.preventDefault();
});
