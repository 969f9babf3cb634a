// The gateway's API, and the token that it may ask for.

import { redraw } from "./dom.js";

const TOKEN_KEY = "fogline-token";
const TIMEOUT_MS = 15000;
const KEPT_PICTURES = 48;

export class ApiError extends Error {
  /** @param {number} status @param {string} cause */
  constructor(status, cause) {
    super(cause);
    this.status = status;
  }
}

/** A browser may forbid storage, and the token then lasts as long as the page. @template T @param {(storage: Storage) => T} use */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

let token = withStorage((storage) => storage.getItem(TOKEN_KEY));

export const hasToken = () => token !== null;

/** @param {string | null} text */
export function setToken(text) {
  token = text === null ? null : text.replace(/[^!-~]/g, "");
  withStorage((storage) => (token === null ? storage.removeItem(TOKEN_KEY) : storage.setItem(TOKEN_KEY, token)));
}

/** @param {string} path @param {RequestInit} init */
function send(path, init = {}) {
  const headers = { ...init.headers, ...(token !== null && { Authorization: `Bearer ${token}` }) };
  return fetch(`api/${path}`, { ...init, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
}

/** `null` if the answer is still being worked out. @param {string} path */
export async function get(path) {
  const response = await send(path);
  const body = await response.json();
  if (!response.ok) throw new ApiError(response.status, body.error);
  return response.status === 202 ? null : body;
}

/** @param {string} task @param {string} rest @param {Record<string, string | number | null>} query */
export function taskPath(task, rest, query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value === null ? [] : [[name, String(value)]]));
  return `tasks/${encodeURIComponent(task)}${rest}?${new URLSearchParams(pairs)}`;
}

/** @param {string} task @param {Label} label @returns {Promise<Receipt>} */
export async function postLabel(task, label) {
  const init = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(label) };
  try {
    return await (await send(`labels/${encodeURIComponent(task)}`, init)).json();
  } catch {
    return { error: "The gateway did not answer. Sending the label again is safe" };
  }
}

/** @type {Map<string, string | undefined>} */
const pictureUrls = new Map();

/** An item's picture, once it has come. An `img` cannot send the token itself. @param {string} task @param {{ by: string, key: string }} item */
export function pictureUrl(task, { by, key }) {
  const path = taskPath(task, `/pictures/${key}`, { by });
  if (pictureUrls.has(path)) return pictureUrls.get(path);
  for (const [oldest, url] of [...pictureUrls].slice(0, -KEPT_PICTURES)) {
    if (url) URL.revokeObjectURL(url);
    pictureUrls.delete(oldest);
  }
  pictureUrls.set(path, undefined);
  const load = async () => {
    const response = await send(path);
    if (!response.ok) return;
    pictureUrls.set(path, URL.createObjectURL(await response.blob()));
    redraw();
  };
  load().catch(() => pictureUrls.delete(path));
  return undefined;
}
