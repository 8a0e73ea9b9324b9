// The microphone, streamed to WS /v1/stream.

import { listModels, withQuery } from "../api.js";
import { inPlainWords, microphoneProblem } from "../state/messages.js";
import { NEW_MICROPHONE, withEvent, withSamples } from "../state/microphone.js";
import { labelOption } from "../state/sounds.js";
import { state, update, updatePart } from "../state/store.js";
import { cancel, run } from "./tasks.js";

const PATIENCE_MS = 20_000;
const SILENT = "The service has stopped answering. Check your connection and that the service runs, and listen again.";
const CUT_OFF = "The link to the service was cut off. Check your connection and that the service runs, and listen again.";
const STREAM_PROBLEMS = {
  idle: "No sound reached the service for too long. Check the microphone and your connection, and listen again.",
  too_long: "The service listens for only so long at a time. Listen again to go on.",
};
let stopping = null;

const enter = (phase) => updatePart("microphone", { phase });

/** `expired` rejects once the service has kept the page waiting for too long since the last `restart`. */
function patience() {
  const { promise: expired, reject } = Promise.withResolvers();
  let timer;
  const rest = () => clearTimeout(timer);
  const restart = () => {
    rest();
    timer = setTimeout(() => reject(new Error(SILENT)), PATIENCE_MS);
  };
  return { expired, restart, rest };
}

async function openMicrophone() {
  if (!navigator.mediaDevices) throw new Error("Browsers share the microphone only over HTTPS or on localhost.");
  // These filters are made for calls, and would remove the music and the applause.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  return navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(microphoneProblem(error));
  });
}

function connect(sampleRate, label) {
  const url = new URL(withQuery("v1/stream", { sample_rate: sampleRate, encoding: "f32le", heartbeat: true, label }), location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const bytes = new TextEncoder().encode(state.key ?? "");
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return new WebSocket(url, hex ? [`earmark.key.${hex}`] : []);
}

/** Calls `release` when the signal says so, or at once if it has already. */
function on(signal, release) {
  if (signal.aborted) release();
  else signal.addEventListener("abort", release);
}

/** `stop` ends the listening and waits for the last events. `drop` lets go of everything. */
async function stream(stop, drop, wait) {
  wait.restart();
  const [best] = await listModels(stop);
  const named = labelOption([best], state.choices.sounds);
  wait.rest();
  enter("asking");
  const microphone = await openMicrophone();
  on(stop, () => microphone.getTracks().forEach((track) => track.stop()));
  stop.throwIfAborted();
  updatePart("microphone", { phase: "connecting", labels: named.length ? named : best.labels });
  wait.restart();
  const context = new AudioContext();
  on(stop, () => context.close());
  await context.audioWorklet.addModule("static/sound/microphone-worklet.js");
  stop.throwIfAborted();
  const tap = new AudioWorkletNode(context, "microphone", {
    channelCount: 1, channelCountMode: "explicit", numberOfOutputs: 0,
  });
  const socket = connect(context.sampleRate, named);
  on(stop, () => {
    tap.port.onmessage = null;
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type: "end" }));
  });
  on(drop, () => {
    socket.onmessage = null;
    socket.close();
  });
  tap.port.onmessage = ({ data }) => {
    // The tap may give silence before the microphone is connected to it.
    if (state.microphone.phase === "connecting") return;
    socket.send(data);
    update({ microphone: withSamples(state.microphone, data, context.sampleRate) });
  };
  await new Promise((resolve, reject) => {
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      wait.restart();
      update({ microphone: withEvent(state.microphone, event) });
      if (event.type === "error") reject(new Error(STREAM_PROBLEMS[event.code] ?? inPlainWords(event)));
      if (event.type === "ready") {
        enter("listening");
        context.createMediaStreamSource(microphone).connect(tap);
      }
    };
    microphone.getTracks()[0].onended = () => reject(new Error("The microphone was unplugged or taken away."));
    socket.onclose = ({ code }) => (code === 1000 ? resolve() : reject(new Error(CUT_OFF)));
  });
}

export function listen() {
  if (state.microphone && state.microphone.phase !== "stopped") return;
  const [stop, drop, wait] = [(stopping = new AbortController()), new AbortController(), patience()];
  on(drop.signal, () => {
    stop.abort();
    wait.rest();
  });
  update({ microphone: NEW_MICROPHONE, errors: {} });
  run("microphone", async (signal) => {
    on(signal, () => drop.abort());
    try {
      await Promise.race([stream(stop.signal, drop.signal, wait), wait.expired]);
    } finally {
      drop.abort();
      if (!signal.aborted) update({ microphone: state.microphone.sent ? { ...state.microphone, phase: "stopped" } : null });
    }
  });
}

export function stopListening() {
  if (state.microphone.phase !== "listening") {
    closeMicrophone();
    return;
  }
  stopping.abort();
  enter("stopping");
}

export function closeMicrophone() {
  cancel("microphone");
  update({ microphone: null });
}

export function clearStoppedMicrophone() {
  if (state.microphone?.phase === "stopped") closeMicrophone();
}
