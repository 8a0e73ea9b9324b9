// After a save, the list that the recording came from shows it.

import { refreshArchive } from "./archive.js";
import { refreshBatches } from "./batches.js";

export const refreshLists = ({ kind }) => (kind === "item" ? refreshBatches() : refreshArchive());
