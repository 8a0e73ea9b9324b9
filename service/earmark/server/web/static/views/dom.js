// What the views share. Text always goes in as text nodes, so a name can never become markup.

import { updatePart, watch } from "../state/store.js";
import htm from "../vendor/htm.module.js";
import { h, render } from "../vendor/preact.module.js";

export const html = htm.bind(h);
export const byId = (id) => document.getElementById(id);

/** Keeps an element showing `view` of the selected values. Nodes that stay are never rebuilt. */
export function show(id, select, view) {
  watch(select, (...values) => render(view(...values), byId(id)));
}

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** A handler that stores a control's value among the user's choices. */
export const choose = (name) => ({ target }) =>
  updatePart("choices", { [name]: target.type === "checkbox" ? target.checked : target.value });

/** A handler that gives a file input's files to `take`, and lets the same ones be chosen again. */
export const onFiles = (take) => ({ target }) => {
  const files = [...target.files];
  target.value = "";
  if (files.length) take(files);
};

export const styleOf = (laneIndex) => `style-${laneIndex % 6}`;
