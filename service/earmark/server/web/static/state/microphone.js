// What is known of the microphone's sound. Only the server's own word counts as analysed.

import { clock } from "./amounts.js";

const LOG_LENGTH = 200;
// Even a quiet room is louder than this, so a signal below it comes from a muted microphone.
const DEAD_DB = -85;
const DEAD_AFTER_S = 2;
// A heartbeat comes for every second of sound.
const BEHIND_S = 4;

/** `phase` is "connecting", "asking" for the microphone, "listening", "stopping" or "stopped". */
export const NEW_MICROPHONE = {
  phase: "connecting", labels: [], log: [], decibels: -120, sent: 0, loudAt: 0, analysed: 0, ended: false,
};

export const isMuted = ({ sent, loudAt }) => sent - loudAt > DEAD_AFTER_S;
export const isBehind = ({ sent, analysed }) => sent - analysed > BEHIND_S;
export const isCurrent = (microphone) => microphone.phase === "listening" && !isBehind(microphone);

export function withSamples(microphone, samples, rate) {
  const peak = samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
  const [decibels, sent] = [Math.max(20 * Math.log10(peak), -120), microphone.sent + samples.length / rate];
  return { ...microphone, decibels, sent, loudAt: decibels > DEAD_DB ? sent : microphone.loudAt };
}

export function withEvent(microphone, { type, label, start, end, duration }) {
  const { log } = microphone;
  if (type === "open") return { ...microphone, log: [{ label, start, end: null }, ...log].slice(0, LOG_LENGTH) };
  if (type === "close") return { ...microphone, log: log.map((s) => (s.label === label && s.end === null ? { ...s, end } : s)) };
  if (type === "heartbeat" || type === "end") return { ...microphone, analysed: duration, ended: type === "end" };
  return microphone;
}

export function describeSegment(microphone, { label, start, end }) {
  if (end !== null) return `${label}, ${clock(start)} to ${clock(end)}`;
  return isCurrent(microphone) ? `${label}, ${clock(start)} to now` : `${label}, from ${clock(start)}, with no known end`;
}

/** What there is to add to the log once listening has stopped, or null. */
export function conclusion({ log, sent, analysed, ended }) {
  if (ended) return log.length ? null : `Nothing was heard in ${clock(analysed)}.`;
  if (!analysed) return "None of the sound is known to have been analysed.";
  return `The service last answered at ${clock(analysed)} of ${clock(sent)}. What was heard after that, or just before, is not known.`;
}
