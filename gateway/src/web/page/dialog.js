// The page's one modal dialog.

import { ApiError } from "./api.js";
import { html, patch } from "./dom.js";
import { nothing } from "./figures.js";

/** @typedef {() => { title: string, body: Child }} Content */

const dialog = /** @type {HTMLDialogElement} */ (
  document.body.appendChild(html("dialog", { "aria-labelledby": "dialog-title" }))
);
dialog.addEventListener("click", (event) => event.target === dialog && closeDialog());
/** @type {Content | null} */
let content = null;

export function redrawDialog() {
  if (!content) return patch(dialog, []);
  const { title, body } = content();
  const close = html("button", { onclick: closeDialog, "aria-label": "Close" }, "×");
  patch(dialog, html("div.sheet", {}, html("header", {}, html("h2", { id: "dialog-title" }, title), close), body));
}

export function closeDialog() {
  content = null;
  dialog.close();
  redrawDialog();
}

/** @param {Content} shown */
export function openDialog(shown) {
  content = shown;
  redrawDialog();
  if (!dialog.open) dialog.showModal();
}

/** Opens at once. What is loaded is dropped if the dialog has been closed or reused meanwhile. @param {string} title @param {() => Promise<Content>} load */
export async function openLoading(title, load) {
  const saying = (/** @type {string} */ text) => () => ({ title, body: nothing(text) });
  const waiting = saying("Loading…");
  openDialog(waiting);
  const loaded = await load().catch((error) =>
    saying(`It cannot be opened: ${error instanceof ApiError ? error.message : "the gateway does not answer"}.`),
  );
  if (content === waiting && dialog.open) openDialog(loaded);
}
