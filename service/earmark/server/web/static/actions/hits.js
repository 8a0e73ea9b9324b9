// Asking the server for the hits of a search by example.

import { call, recordingPath, withQuery } from "../api.js";
import { examplesIn, isFile, unmarked } from "../state/examples.js";
import { state, updatePart } from "../state/store.js";

const FILE_GONE = "An example was a file, which this tab no longer has. Remove it, and choose the file again.";

/** The recordings that the examples name. One that is gone stays unknown, and the search says so. */
async function describe(examples, signal) {
  const unknown = new Set(examples.filter((example) => !isFile(example) && !state.archive.known[example.id]).map(({ id }) => id));
  await Promise.allSettled([...unknown].map(async (id) => {
    const { recording } = await call("GET", recordingPath(id), { signal });
    updatePart("archive", { known: { ...state.archive.known, [id]: recording } });
  }));
}

/** A page of the hits that are not marked yet. */
export async function fetchHits(search, query, signal) {
  if (!search.like) return { similar: [], next_cursor: null };
  const examples = examplesIn(`${search.like} ${search.unlike}`);
  await describe(examples, signal);
  const files = new Map(examples.filter(isFile).map(({ id }) => [id, state.archive.known[id]?.file]));
  const body = new FormData();
  for (const [id, file] of files) {
    if (!file) throw new Error(FILE_GONE);
    body.append("file", file, id);
  }
  // Only the file that began a search can have a chosen track.
  const track = state.archive.known[[...files.keys()][0]]?.track;
  // The examples are among the hits.
  const path = withQuery("v1/similar", { ...query, track, limit: query.limit + examples.length });
  const { hits, ...rest } = await call(files.size ? "POST" : "GET", path, { body: files.size ? body : undefined, signal }).catch((error) => {
    error.message = error.message.replace(/file-\d+|\b[0-9a-f]{32}\b/g, (id) => state.archive.known[id]?.name ?? id)
      .replace(/Choose a stretch of it, .*/, "Open it under Analyse, and select a stretch there.");
    throw error;
  });
  return { ...rest, similar: unmarked(hits, search) };
}
