// Keeps what the user is aiming at from moving or changing. A list or a row of buttons asks for this by the class `holds`.

import { redraw } from "./dom.js";

/** A finger does not hover, so a list that it has touched is held for this long. */
const TOUCH_HOLD_MS = 5000;
/** A tap's click comes a little after the finger is lifted. */
const CLICK_DELAY_MS = 100;
const DOUBLE_TAP = { ms: 400, px: 16 };

/** @type {{ list: Element | null, untilMs: number, isPressed: boolean }} */
const pointer = { list: null, untilMs: 0, isPressed: false };

const pointedList = () => (pointer.list?.isConnected && performance.now() < pointer.untilMs ? pointer.list : null);

/** Whether the pointer or the keyboard's focus is in the list of this class. @param {string} name */
export const isHeld = (name) =>
  Boolean(pointedList()?.matches(`.${name}`) || document.querySelector(`.holds.${name} :focus-visible`));

/** @type {Map<string, { scope: string, items: any }>} */
const shownItems = new Map();

/**
 * The items that a list last showed while it is held, and otherwise the fresh ones.
 * @template T @param {string} name Its class. @param {string} scope Another scope is never held. @param {T} fresh @returns {T}
 */
export function heldItems(name, scope, fresh) {
  if (shownItems.get(name)?.scope !== scope || !isHeld(name)) shownItems.set(name, { scope, items: fresh });
  return shownItems.get(name)?.items;
}

/** Draws, unless a button is being pressed, and scrolls so that the list under the pointer stays there. @param {() => void} draw */
export function drawSteadily(draw) {
  if (pointer.isPressed) return;
  const list = pointedList();
  const before = list?.getBoundingClientRect().top ?? 0;
  draw();
  const moved = list?.isConnected ? list.getBoundingClientRect().top - before : 0;
  if (Math.abs(moved) >= 1) scrollBy(0, moved);
}

/** For a jump to another part of the page. */
export function letGo() {
  pointer.list = null;
}

/** @param {Event} event @param {string} selector */
const closest = (event, selector) => (event.target instanceof Element ? event.target.closest(selector) : null);

/** @param {PointerEvent} event */
function follow(event) {
  pointer.list = closest(event, ".holds");
  pointer.untilMs = event.pointerType === "touch" ? performance.now() + TOUCH_HOLD_MS : Infinity;
}

let releaseTimer = 0;

function release() {
  if (pointer.isPressed) redraw();
  pointer.isPressed = false;
}

/** The last click, if it was on a class. @type {MouseEvent | null} */
let labelClick = null;

/** The first click of a double click may have put something else under the pointer. @param {MouseEvent} event */
function dropSecondClick(event) {
  // Not every browser counts taps in `detail`, which is 0 for a key.
  const isSecondTap =
    labelClick !== null &&
    event.detail > 0 &&
    event.timeStamp - labelClick.timeStamp < DOUBLE_TAP.ms &&
    Math.hypot(event.clientX - labelClick.clientX, event.clientY - labelClick.clientY) < DOUBLE_TAP.px;
  labelClick = closest(event, "button.class") && event;
  if ((isSecondTap || event.detail > 1) && closest(event, "button.class, .changes, dialog")) event.stopPropagation();
}

addEventListener("pointerover", follow);
addEventListener("pointerout", (event) => event.pointerType === "touch" || event.relatedTarget || letGo());
addEventListener("pointerdown", (event) => {
  follow(event);
  clearTimeout(releaseTimer);
  pointer.isPressed = event.button === 0 && closest(event, "button, a") !== null;
});
addEventListener("pointerup", () => (releaseTimer = window.setTimeout(release, CLICK_DELAY_MS)));
for (const name of ["pointercancel", "contextmenu", "blur"]) addEventListener(name, release);
addEventListener("click", dropSecondClick, { capture: true });
addEventListener("click", release, { capture: true });
