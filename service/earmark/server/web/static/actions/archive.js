// Searching the archive.

import { call, NO_KEY, withQuery } from "../api.js";
import { LISTS, parametersOf, problemWith } from "../state/search.js";
import { state, updatePart, watch } from "../state/store.js";
import { navigate } from "./address.js";
import { fetchHits } from "./hits.js";
import { run, sleep } from "./tasks.js";

const PAGE = 50;
const TYPING_MS = 300;
let typing = false;

const queryOf = (search, cursor) => ({ ...parametersOf(search), limit: PAGE, cursor });
const searchPath = (search, cursor) => withQuery(`v1/${LISTS[search.list].route}`, queryOf(search, cursor));
const fetchPage = (search, cursor, signal) =>
  (search.list === "similar" ? fetchHits(search, queryOf(search, cursor), signal) : call("GET", searchPath(search, cursor), { signal }));

/** The labels that a search may name, and whether the archive holds anything at all. */
async function overview(signal) {
  const { labels, sounds, recordings } = await call("GET", "v1/recordings?limit=1", { signal });
  return { labels, sounds, empty: !recordings.length };
}

/** Loads as many pages as are asked for. The rows on screen stay until the new ones have come. */
function load(delay = 0) {
  updatePart("archive", { loading: true });
  run("archive", async (signal) => {
    await sleep(delay, signal);
    const [{ search }, { pages }] = [state.address, state.archive];
    // The form needs its labels even if the search fails.
    if (!state.archive.labels.length) updatePart("archive", await overview(signal));
    if (problemWith(search)) throw new Error(problemWith(search));
    const rows = [];
    let [cursor, { labels, sounds }, unsearched] = ["", state.archive];
    for (let page = 0; page < pages && cursor !== null; page++) {
      const found = await fetchPage(search, cursor, signal);
      rows.push(...found[LISTS[search.list].route]);
      [cursor, labels, sounds, unsearched] = [found.next_cursor, found.labels ?? labels, found.sounds ?? sounds, found.unsearched];
    }
    const whole = rows.length ? { labels, sounds, empty: false } : await overview(signal);
    updatePart("archive", { ...whole, found: { search, rows, more: cursor !== null, unsearched }, problem: null, loading: false });
  }, ({ message }) => updatePart("archive", { found: null, problem: message, loading: false }));
}

export function refreshArchive() {
  if (state.address.view === "archive") load();
}

/** `field` names the one that is being typed in. What is typed there in one go is one step for Back. */
export function changeSearch(changes, field = null) {
  typing = field !== null;
  navigate({ search: { ...state.address.search, ...changes } }, { gesture: field });
}

export function showMore() {
  updatePart("archive", { pages: state.archive.pages + 1 });
  load();
}

export function followSearch() {
  const asked = () => problemWith(state.address.search) ?? searchPath(state.address.search);
  watch(() => [asked()], () => updatePart("archive", { pages: 1 }));
  watch(({ address }) => [address.view, asked()], (view) => {
    if (state.keyRefused) updatePart("archive", { problem: NO_KEY });
    else if (view === "archive") load(typing ? TYPING_MS : 0);
    typing = false;
  });
}
