// Going somewhere. The state's address says what is to be seen, and the browser's history follows it.

import { formatAddress } from "../state/address.js";
import { state, update } from "../state/store.js";

let lastGesture = null;

/**
 * Changes the address. That is a new step for Back, unless it is to `replace` the present one, or
 * goes on with the same `gesture`, such as typing in one field.
 */
export function navigate(changes, { replace = false, gesture = null } = {}) {
  const address = { ...state.address, ...changes };
  const hash = formatAddress(address);
  const stays = replace || hash === formatAddress(state.address) || (gesture !== null && gesture === lastGesture);
  if (hash !== (location.hash || "#")) {
    history[stays ? "replaceState" : "pushState"](null, "", hash === "#" ? location.pathname + location.search : hash);
  }
  lastGesture = gesture;
  update({ address, lastShown: { ...state.lastShown, [address.view]: address.recording } });
}

/** As `navigate`, for a place that the user asked for. It is loaded if need be, and brought into view. */
export function visit(changes, { replace = false, returning = false } = {}) {
  navigate(changes, { replace });
  update({ visit: { returning }, wanted: null });
}

/** Any other click on a link is the browser's: it opens another tab or window. */
export const isPlainClick = (event) => !(event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);

export const linkTo = (changes) => formatAddress({ ...state.address, ...changes });
