// The deployment's settings, and edits of them.

import { ApiError, get, sendSetup } from "./api.js";

/** A task that is saved may take this long to run, and its import to begin. */
const START_MS = 5000;

export const setup = {
  /** A demo's is absent. @type {"unknown" | "open" | "locked" | "absent"} */
  access: "unknown",
  /** The newest. @type {Settings | null} */
  settings: null,
  /** Those that the forms were filled from. An edit names their revision, so that it cannot undo a change that was not seen. @type {Settings | null} */
  base: null,
  /** The last task that was saved. @type {{ task: string, atMs: number } | null} */
  saved: null,
};

/** Counts edits and sign-ins, so that an answer from before one is dropped. */
let epoch = 0;

export function forgetSettings() {
  epoch++;
  Object.assign(setup, { access: "unknown", settings: null, base: null });
}

export async function loadSettings() {
  const asked = epoch;
  /** @type {Partial<typeof setup>} */
  const update = await get("setup").then(
    (settings) => ({ access: "open", settings }),
    (error) => {
      if (!(error instanceof ApiError && [401, 404].includes(error.status))) throw error;
      return { access: error.status === 401 ? "locked" : "absent", settings: null };
    },
  );
  if (asked === epoch) Object.assign(setup, update);
}

/** @param {string} task */
export const isJustSaved = (task) => setup.saved?.task === task && performance.now() < setup.saved.atMs + START_MS;

/** Without the token this is not known, and the set-up asks for it. @param {string} task */
export const isEditable = (task) =>
  setup.access === "locked" || Boolean(setup.settings?.tasks.some((it) => it.name === task && it.editable));

/** @param {string} method @param {string} path @param {object} body */
export async function edit(method, path, body = {}) {
  try {
    const settings = await sendSetup(method, path, { ...body, revision: (setup.base ?? setup.settings)?.revision });
    epoch++;
    setup.base = setup.settings = settings;
    dispatchEvent(new Event("edited"));
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 409)) throw error;
    await loadSettings();
    setup.base = setup.settings;
    throw new ApiError(
      409,
      "the file was changed meanwhile, so nothing was saved. The page now shows that change, and has kept what you typed. Check it, and try again",
    );
  }
}
