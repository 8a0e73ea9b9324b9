// One label's lane: its threshold, its segments, its score curve and the other models' verdicts.

import { setThreshold } from "../actions/edits.js";
import { hear } from "../actions/playback.js";
import { clock } from "../state/amounts.js";
import { total } from "../state/spans.js";
import { element, styleOf } from "./dom.js";
import { bindGestures, bindSlider, EDGE_PX } from "./gestures.js";
import { colour, freshContext } from "./viewport.js";

const ROW_PX = 23;
const thresholdText = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 6 }).format;

export class Lane {
  #total = element("span", { className: "muted time" });
  #slider = element("input", { type: "range", min: 0, max: 1, step: 0.005 });
  #value = element("output", { className: "time", ariaLive: "off" });
  #sustain = element("span", { className: "optional", title: "Moving the slider leaves one threshold." });
  #tuning = element("label", { className: "row muted" }, this.#sustain, element("span", { className: "optional" }, "threshold"),
    this.#slider, this.#value);
  #curve = element("canvas");
  #segments = element("div");
  #others = element("canvas", { className: "others" });
  #shown = new Map();
  /** Where the segment that is being dragged would land, and the `old` one that it replaces. */
  #draft = null;

  constructor(label, index, viewport, redraw) {
    this.label = label;
    let gesture = Symbol();
    this.#slider.ariaLabel = `Threshold for ${label}`;
    this.#slider.onpointerdown = this.#slider.onblur = () => { gesture = Symbol(); };
    const isMeant = bindSlider(this.#slider);
    this.#slider.oninput = () => (isMeant() ? setThreshold(label, this.#slider.valueAsNumber, gesture) : redraw());
    const track = element("div", { className: "track" }, this.#curve, this.#segments);
    bindGestures(track, label, viewport, (draft) => {
      this.#draft = draft;
      redraw();
    });
    const name = element("span", { className: "row name" },
      element("span", { className: "swatch" }), element("strong", {}, label), this.#total);
    this.node = element("div", { className: `lane ${styleOf(index)}`, role: "group", ariaLabel: label },
      element("div", { className: "lane-head row spread" }, name, this.#tuning), track, this.#others);
  }

  get dragging() { return this.#draft !== null; }

  draw(screen, { segments, drawn, threshold, sustain, pending, scores, rows, selected }) {
    this.#total.textContent = clock(total(segments));
    this.node.ariaBusy = String(pending);
    this.#tuning.hidden = threshold === undefined;
    if (threshold !== undefined) {
      this.#slider.value = threshold;
      this.#value.value = this.#slider.ariaValueText = thresholdText(threshold);
      this.#sustain.textContent = sustain === null ? "" : `sustain ${thresholdText(sustain)},`;
    }
    this.#drawCurve(screen, scores, [threshold, sustain ?? threshold]);
    this.#drawOthers(screen, rows);
    const draft = this.#draft;
    const all = draft ? [...segments.filter((s) => s.start !== draft.old?.start), draft] : segments;
    this.#drawSegments(screen, all.filter((s) => s.end > screen.start && s.start < screen.end), drawn, draft ?? selected);
  }

  #drawSegments({ x, width }, visible, drawn, selected) {
    const shown = new Map();
    let following = null;
    // From the last to the first, so that a new node goes where a screen reader expects it.
    for (const segment of visible.toReversed()) {
      const node = this.#shown.get(segment)
        ?? this.#segments.insertBefore(this.#segmentNode(segment, drawn.has(segment)), following);
      const [left, right] = [Math.max(x(segment.start), -20), Math.min(x(segment.end), width + 20)];
      node.style.left = `${left}px`;
      node.style.width = `${right - left}px`;
      node.classList.toggle("wide", right - left > 3 * EDGE_PX);
      node.ariaPressed = String(segment === selected);
      shown.set(segment, node);
      following = node;
    }
    for (const [segment, node] of this.#shown) if (!shown.has(segment)) node.remove();
    this.#shown = shown;
  }

  #segmentNode(segment, corrected) {
    const text = `${this.label}, ${clock(segment.start)} to ${clock(segment.end)}${corrected ? ", corrected" : ""}`;
    const className = corrected ? "segment corrected" : "segment";
    const node = element("button", { className, tabIndex: -1, title: text, ariaLabel: text, segment });
    // Pointers are handled by the track. This is for screen readers, which send only a click.
    node.onclick = (event) => event.detail || hear(segment);
    return node;
  }

  #drawCurve({ start, pxPerS, width, x }, scores, levels) {
    const context = freshContext(this.#curve);
    const values = scores?.values[this.label];
    if (!Array.isArray(values)) return;
    const y = (score) => 3 + (1 - score) * (this.#curve.clientHeight - 6);
    const first = Math.max(0, Math.floor((start - scores.start) / scores.hop) - 1);
    const perPixel = Math.max(1, Math.floor(1 / (pxPerS * scores.hop)));
    context.strokeStyle = colour(this.node, "--text");
    context.globalAlpha = 0.75;
    for (let index = first, at = 0; index < values.length && at < width; index += perPixel) {
      const merged = values.slice(index, index + perPixel);
      at = x(scores.start + (index + merged.length / 2) * scores.hop);
      context.lineTo(at, y(merged.reduce((sum, value) => sum + value) / merged.length));
    }
    context.stroke();
    context.beginPath();
    context.globalAlpha = 0.35;
    context.setLineDash([3, 4]);
    for (const level of new Set(levels)) {
      context.moveTo(0, y(level));
      context.lineTo(width, y(level));
    }
    context.stroke();
  }

  #drawOthers({ x }, rows) {
    this.#others.hidden = !rows.length;
    this.#others.style.height = `${rows.length * ROW_PX}px`;
    const context = freshContext(this.#others);
    const [own, danger, text] = ["--colour", "--danger", "--muted"].map((name) => colour(this.node, name));
    rows.forEach(({ name, segments, disputed }, row) => {
      context.fillStyle = disputed ? danger : own;
      const [top, height] = disputed ? [15, 3] : [14, 7];
      for (const { start, end } of segments) {
        context.fillRect(x(start), row * ROW_PX + top, Math.max(1, x(end) - x(start)), height);
      }
      context.fillStyle = text;
      context.fillText(name, 1, row * ROW_PX + 11);
    });
  }
}
