// Requests to the service, with the API key and with errors as readable messages.

import { inPlainWords } from "./state/messages.js";
import { state } from "./state/store.js";

export const NO_KEY = "This service needs an API key. Choose “API key” at the top to enter one.";
const OTHER_KEY = "That was not done, because the API key has changed.";
const NO_ANSWER = "The request did not get through. Check your connection, and that the service runs.";

export class RequestError extends Error {
  /** `status` is 0 where no reply came. */
  constructor(message, status) {
    super(message);
    this.status = status;
    this.passing = status === 0 || status === 408 || status >= 500;
  }
}

/** A browser can read a chosen file only for as long as it stays where and as it was. */
export async function checkReadable(file) {
  try {
    await (file.size ? file.slice(0, 1) : file).arrayBuffer();
  } catch {
    throw new LostFileError(`${file.name} was moved, changed or deleted after you chose it. Choose it again.`);
  }
}

export class LostFileError extends Error {}

async function checkFilesIn(body) {
  for (const part of body instanceof FormData ? body.values() : [body]) if (part instanceof File) await checkReadable(part);
}

let askForKey;

/** `ask` resolves to whether the user gave a key that works. */
export function onUnauthorized(ask) {
  askForKey = ask;
}

// XMLHttpRequest, because fetch reports no upload progress.
export function send(method, path, key, { body, json, headers = {}, onProgress, requestId, signal } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const xhr = new XMLHttpRequest();
    xhr.open(method, path);
    xhr.responseType = "blob";
    if (key) xhr.setRequestHeader("X-API-Key", key);
    if (requestId) xhr.setRequestHeader("X-Request-ID", requestId);
    if (json) xhr.setRequestHeader("Content-Type", "application/json");
    for (const header of Object.entries(headers)) xhr.setRequestHeader(...header);
    if (onProgress) xhr.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    xhr.onload = () => resolve(xhr);
    xhr.onerror = () => reject(new RequestError(NO_ANSWER, 0));
    signal?.addEventListener("abort", () => {
      xhr.abort();
      reject(signal.reason);
    });
    xhr.send(json ? JSON.stringify(json) : body);
  });
}

export async function request(method, path, options) {
  const { key } = state;
  // Given a file that it cannot read, Firefox waits for ever, and Chromium reports a fault of the network.
  await checkFilesIn(options?.body);
  const xhr = await send(method, path, key, options).catch(async (error) => {
    if (!options?.signal?.aborted) await checkFilesIn(options?.body);
    throw error;
  });
  if (xhr.status < 400) return xhr;
  if (xhr.status === 401) {
    // What was meant for one key is never sent under another.
    const accepted = state.key !== key || await askForKey();
    if (accepted && (!key || state.key === key)) return request(method, path, options);
    throw new RequestError(accepted ? OTHER_KEY : NO_KEY, 401);
  }
  const isProblem = xhr.getResponseHeader("Content-Type") === "application/problem+json";
  const message = isProblem ? inPlainWords(await read(xhr, options), path) : `The server answered ${xhr.status}.`;
  throw new RequestError(message, xhr.status);
}

/** A reply's JSON. Once the request is called off, its caller never sees it. */
export async function read(xhr, { signal } = {}) {
  const text = await xhr.response.text();
  signal?.throwIfAborted();
  return text ? JSON.parse(text) : null;
}

export const call = async (method, path, options) => read(await request(method, path, options), options);

export const recordingPath = (id) => `v1/recordings/${encodeURIComponent(id)}`;
export const listModels = async (signal) => (await call("GET", "v1/models", { signal })).models;

export const uniqueId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** How far the server has come with the request of that id. Null if it does not say, for whatever reason. */
export async function positionOf(requestId, signal) {
  const xhr = await send("GET", `v1/progress/${requestId}`, state.key, { signal }).catch(() => null);
  return xhr?.status === 200 ? read(xhr).catch(() => null) : null;
}

/** A path with a query. Lists repeat their name, and empty values are left out. */
export function withQuery(path, parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  return `${path}?${new URLSearchParams(pairs.filter(([, value]) => (value ?? "") !== ""))}`;
}

/**
 * Saves a reply under the name that the server offers, or under what `rename` makes of that.
 * Resolves to its `content`, and the codes of its `warnings`.
 */
export async function download(method, path, options, rename = (name) => name) {
  const xhr = await request(method, path, options);
  const [, offered = ""] = /filename\*=UTF-8''(.+)/.exec(xhr.getResponseHeader("Content-Disposition") ?? "") ?? [];
  const link = document.createElement("a");
  link.download = rename(decodeURIComponent(offered));
  link.href = URL.createObjectURL(xhr.response);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  return { content: xhr.response, warnings: xhr.getResponseHeader("Earmark-Warnings")?.match(/\w+/g) ?? [] };
}
