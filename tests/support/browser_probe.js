// Runs before the page's own scripts. It watches the page, and delays or breaks its requests.
() => {
  const probe = (window.probe = {
    faults: [], requests: [], questions: [], answer: true, tracks: [], sockets: [], heard: [],
    holding: null, held: [], failing: null, losing: null, deaf: false, extraQuery: {},
  });
  addEventListener("error", (event) => probe.faults.push(event.message ?? `cannot load ${event.target.src}`));
  addEventListener("unhandledrejection", (event) => probe.faults.push(`${event.reason} ${event.reason.stack}`));
  addEventListener("securitypolicyviolation", (event) => probe.faults.push(`blocked ${event.blockedURI}`));
  window.confirm = (question) => probe.questions.push(question) && probe.answer;

  const { open, send } = XMLHttpRequest.prototype;
  XMLHttpRequest.prototype.open = function (method, path) {
    this.line = `${method} ${path}`;
    open.call(this, method, path + (probe.extraQuery[path.split("?")[0]] ?? ""));
  };
  XMLHttpRequest.prototype.send = function (body) {
    probe.requests.push(this.line);
    if (probe.failing && this.line.match(probe.failing)) {
      setTimeout(() => this.onerror());
      return;
    }
    if (probe.losing && this.line.match(probe.losing)) this.onload = this.onerror;
    if (probe.holding && this.line.match(probe.holding)) {
      const deliver = this.onload;
      this.onload = () => (probe.holding ? probe.held.push(deliver) : deliver());
    }
    send.call(this, body);
  };
  probe.release = () => {
    probe.holding = null;
    for (const deliver of probe.held.splice(0)) deliver();
  };

  const getUserMedia = navigator.mediaDevices?.getUserMedia.bind(navigator.mediaDevices);
  if (getUserMedia) {
    navigator.mediaDevices.getUserMedia = async (wishes) => {
      const stream = await getUserMedia(wishes);
      probe.tracks.push(...stream.getTracks());
      if (probe.holding === "microphone") await new Promise((resolve) => probe.held.push(resolve));
      return stream;
    };
  }
  window.WebSocket = class extends WebSocket {
    constructor(...given) {
      super(...given);
      probe.sockets.push(this);
      this.addEventListener("message", (event) => probe.deaf && event.stopImmediatePropagation());
    }
  };

  /** One frame lays a change out, the next draws the lanes for it, and the third finds them drawn. */
  probe.drawn = async () => {
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
  };

  probe.isSound = (sample) => Math.abs(sample) > 1e-9;

  /** Records the samples that the audio element puts out, and resolves to their rate. */
  probe.record = async () => {
    probe.heard = [];
    if (probe.context) return probe.context.sampleRate;
    const context = (probe.context = new AudioContext());
    await context.audioWorklet.addModule("static/sound/microphone-worklet.js");
    const tap = new AudioWorkletNode(context, "microphone", { channelCount: 1, channelCountMode: "explicit" });
    tap.port.onmessage = ({ data }) => {
      for (const sample of data) if (probe.heard.length || probe.isSound(sample)) probe.heard.push(sample);
    };
    // Firefox passes nothing on while the element is paused, unless something else feeds the tap.
    const hum = new ConstantSourceNode(context, { offset: 1e-12 });
    hum.connect(tap);
    hum.start();
    context.createMediaElementSource(document.getElementById("audio")).connect(tap).connect(context.destination);
    await context.resume();
    return context.sampleRate;
  };
}
