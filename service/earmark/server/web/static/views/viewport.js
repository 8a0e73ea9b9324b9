// The waveform, and the stretch of time that is on screen. Lanes draw whatever it shows.

import { clock } from "../state/amounts.js";
import WaveSurfer from "../vendor/wavesurfer.esm.js";
import { byId } from "./dom.js";

const MOST_PX_PER_S = 400;
// Browsers cannot lay out anything much wider.
const MOST_PX = 8_000_000;
const FRAMED_S = 30;
const TICKS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];

export const colour = (node, name) => getComputedStyle(node).getPropertyValue(name).trim();

/** Clears a canvas, and returns a context that draws in CSS pixels. */
export function freshContext(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  return context;
}

export class Viewport {
  #surfer;
  #zoom = 1;
  #drawn;
  #ready;

  constructor(range, peaks, { onChange, onSeek }) {
    this.range = range;
    this.#drawn = Boolean(peaks);
    this.duration = Math.max(range.end - range.start, 0.01);
    this.#surfer = WaveSurfer.create({
      container: byId("waveform"),
      cspNonce: document.querySelector("script[nonce]").nonce,
      peaks: [peaks?.values ?? [0]],
      duration: this.duration,
      height: 84,
      cursorWidth: 0,
      autoScroll: false,
      ...this.#colours(),
    });
    this.#ready = new Promise((resolve) => this.#surfer.once("ready", resolve));
    for (const event of ["scroll", "redraw"]) this.#surfer.on(event, onChange);
    this.#surfer.on("click", (share) => onSeek(range.start + share * this.duration));
  }

  get width() { return byId("waveform").clientWidth; }
  get pxPerS() { return (this.#surfer.getWrapper().clientWidth || this.width) / this.duration; }
  get start() { return this.range.start + this.#surfer.getScroll() / this.pxPerS; }

  /** The layout, read once, so that drawing many segments asks the browser nothing. */
  snapshot() {
    const { start, pxPerS, width } = this;
    return { start, end: start + width / pxPerS, pxPerS, width, x: (time) => (time - start) * pxPerS };
  }

  zoom(factor, around) {
    const { x, width } = this.snapshot();
    const anchor = x(around) >= 0 && x(around) <= width ? x(around) : width / 2;
    const most = Math.min(MOST_PX_PER_S * this.duration, MOST_PX) / width;
    this.#zoom = Math.max(1, Math.min(this.#zoom * factor, most));
    this.#surfer.zoom(this.#zoom === 1 ? 0 : (this.#zoom * width) / this.duration);
    this.#surfer.setScroll((around - this.range.start) * this.pxPerS - anchor);
  }

  /** Shows the span in the middle, with some of what surrounds it. */
  async frame({ start, end }) {
    await this.#ready;
    const seconds = Math.max(3 * (end - start), FRAMED_S);
    this.zoom(this.duration / seconds / this.#zoom, start);
    this.scrollBy(this.snapshot().x((start + end) / 2) - this.width / 2);
  }

  /** The zoom and the first time on screen, for `restore`. */
  get place() { return { zoom: this.#zoom, start: this.start }; }

  async restore({ zoom, start }) {
    await this.#ready;
    this.zoom(zoom / this.#zoom, start);
    this.scrollBy(this.snapshot().x(start));
  }

  scrollBy(pixels) { this.#surfer.setScroll(this.#surfer.getScroll() + pixels); }

  shows(time) {
    const { x, width } = this.snapshot();
    return x(time) >= -1 && x(time) <= width + 1;
  }

  reveal(time) {
    if (!this.shows(time)) this.scrollBy(this.snapshot().x(time) - this.width / 10);
  }

  drawRuler({ start, end, pxPerS, x }) {
    const context = freshContext(byId("ruler"));
    const step = TICKS_S.find((seconds) => seconds * pxPerS >= 80) ?? TICKS_S.at(-1);
    context.fillStyle = colour(document.body, "--muted");
    for (let tick = Math.ceil(start / step); tick * step < end; tick++) {
      context.fillRect(x(tick * step), 4, 1, 16);
      context.fillText(step < 1 ? clock(tick * step) : clock(tick * step).slice(0, -2), x(tick * step) + 4, 13);
    }
  }

  recolour() { this.#surfer.setOptions(this.#colours()); }
  destroy() { this.#surfer.destroy(); }

  #colours() {
    // Without peaks, a flat line would pass for silence.
    const wave = this.#drawn ? colour(document.body, "--wave") : "transparent";
    return { waveColor: wave, progressColor: wave };
  }
}
