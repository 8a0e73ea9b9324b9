// Amounts of time as users type them, and as the page writes them.

const UNITS = [
  [/^(ms|msecs?|milliseconds?)$/, 0.001],
  [/^(|s|secs?|seconds?)$/, 1],
  [/^(m|mins?|minutes?)$/, 60],
  [/^(h|hrs?|hours?)$/, 3600],
];
// A comma before three digits could be a decimal mark or part the thousands, so it is refused.
const NUMBER = String.raw`\d{0,9}\.\d+|\d{1,9}(?:,\d{1,2}(?!\d)|\.)?`;
const SHARE = new RegExp(`^(${NUMBER}) ?(?:%|percent)$`);
const TERM = new RegExp(`(${NUMBER})(?![\\d.,]) ?([a-z]*) ?`, "gy");
const CLOCK = /^(?:(\d{1,4}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)$/;
const SIGNS = { ">": "min", "≥": "min", "<": "max", "≤": "max" };

const number = (text = "0") => Number(text.replace(",", "."));

function secondsIn(text) {
  const clocked = CLOCK.exec(text);
  if (clocked) return 3600 * number(clocked[1]) + 60 * number(clocked[2]) + number(clocked[3]);
  const terms = [...text.matchAll(TERM)];
  // In "1 30" or "1h 30", the last number's unit would be a guess.
  if (!text || terms.map(([term]) => term).join("") !== text || (terms.length > 1 && terms.some((t) => !t[2]))) return NaN;
  return terms.reduce((sum, [, count, unit]) => sum + number(count) * UNITS.find(([names]) => names.test(unit))?.[1], 0);
}

/** `{ seconds }` or `{ percent }`, with the `bound` that a sign before it names. Null if it is neither. */
export function parseAmount(typed) {
  const [, sign, text] = /^([<>≤≥]?)=? ?(.*)$/.exec(typed.normalize("NFKC").replace(/\s+/g, " ").trim().toLowerCase());
  const bound = sign ? { bound: SIGNS[sign] } : {};
  const share = SHARE.exec(text);
  if (share) return number(share[1]) <= 100 ? { percent: number(share[1]), ...bound } : null;
  const seconds = Math.round(1000 * secondsIn(text)) / 1000;
  return seconds < 1e9 ? { seconds, ...bound } : null;
}

/** A place in a recording, or a length: 1:02.5. */
export function clock(seconds) {
  const tenths = Math.round(Math.max(0, seconds) * 10);
  const minutes = Math.floor(tenths / 600);
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  if (minutes < 60) return `${minutes}:${rest}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

/** How long some work took: 0.4 s, 42 s, or 1 min 3 s. */
export function timeTaken(seconds) {
  if (seconds < 9.95) return `${Number(Math.max(seconds, 0.1).toFixed(1))} s`;
  const whole = Math.round(seconds);
  return whole < 60 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}
