// Fields, and actions that take a while and may fail.

import { ApiError } from "./api.js";
import { html, redraw } from "./dom.js";
import { badge } from "./figures.js";
import { capitalised } from "./format.js";

/** What is wrong with what was typed. */
export class InputError extends Error {}

/** @type {Map<string, { isBusy: boolean, cause: string | null }>} */
const attempts = new Map();

export const forgetAttempts = () => attempts.clear();

/** @param {string} action */
export const isBusy = (action) => attempts.get(action)?.isBusy ?? false;

/** @param {string} action */
export const hasFailed = (action) => Boolean(attempts.get(action)?.cause);

/** @param {unknown} error */
export const causeOf = (error) =>
  error instanceof ApiError || error instanceof InputError ? error.message : "the gateway did not answer";

/** Does nothing while the same action is under way. @param {string} action @param {() => Promise<unknown>} work */
export async function attempt(action, work) {
  if (isBusy(action)) return;
  /** @type {{ isBusy: boolean, cause: string | null }} */
  const state = { isBusy: true, cause: null };
  attempts.set(action, state);
  redraw();
  try {
    await work();
  } catch (error) {
    state.cause = causeOf(error);
  }
  state.isBusy = false;
  redraw();
}

/** @param {string} text */
export const sentence = (text) => text.replace(/^[a-z]+ /, capitalised).replace(/[^.?]$/, "$&.");

/** Why an action last failed. @param {string} action */
export function failureOf(action) {
  const cause = attempts.get(action)?.cause;
  return cause && html("p.failure", { role: "alert", "data-key": `failure ${action}` }, badge("bad", sentence(cause)));
}

/** A form whose submission is an action. @param {string} action @param {(fields: FormData) => Promise<unknown>} work @param {Child[]} children */
export function actionForm(action, work, ...children) {
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const fields = new FormData(/** @type {HTMLFormElement} */ (event.target));
    attempt(action, () => work(fields));
  };
  return html("form.stack", { onsubmit, "data-key": action }, children, failureOf(action));
}

/** It is not `disabled` while busy, which would take the focus from it. @param {string} action @param {string} text @param {string} busyText */
export const submitButton = (action, text, busyText) =>
  html("button.primary", { "aria-disabled": isBusy(action) && "true" }, isBusy(action) ? busyText : text);

/** @param {string} text @param {() => unknown} act @param {import("./dom.js").Attributes} attributes */
export function button(text, act, attributes = {}) {
  const onclick = () => {
    act();
    redraw();
  };
  return html("button", { type: "button", "data-key": text, onclick, ...attributes }, text);
}

/** @param {string} title @param {Child} control @param {Child} [hint] */
export const field = (title, control, hint) =>
  html(
    "div.entry",
    { "data-key": title },
    html("label", {}, html("span", {}, title), control),
    hint && html("p.note", {}, hint),
  );

/** @param {string} value @param {(text: string) => unknown} onInput @param {import("./dom.js").Attributes} attributes */
export function textInput(value, onInput, attributes = {}) {
  const oninput = (/** @type {any} */ event) => {
    onInput(event.target.value);
    redraw();
  };
  return html("input", { value, oninput, autocomplete: "off", autocapitalize: "none", ...attributes });
}

/** Its text stays in the field alone, and is read when its form is sent. @param {string} name @param {import("./dom.js").Attributes} attributes */
export const secretInput = (name, attributes = {}) =>
  html("input", { name, type: "password", autocomplete: "new-password", ...attributes });

/** @param {boolean} checked @param {(isChecked: boolean) => unknown} onChange @param {import("./dom.js").Attributes} attributes */
export function checkbox(checked, onChange, attributes = {}) {
  const onchange = (/** @type {any} */ event) => {
    onChange(event.target.checked);
    redraw();
  };
  return html("input", { type: "checkbox", checked, onchange, ...attributes });
}

/** @param {string[][]} options Each a value and its text. @param {string} chosen @param {(value: string) => unknown} onChoose */
export function select(options, chosen, onChoose) {
  const onchange = (/** @type {any} */ event) => {
    onChoose(event.target.value);
    redraw();
  };
  const option = (/** @type {string[]} */ [value, text]) => html("option", { value, selected: value === chosen }, text);
  return html("select", { onchange }, options.map(option));
}
