// Views are functions from data to elements. Text is only ever set as text.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

const HANDLERS = [
  "click",
  "change",
  "input",
  "submit",
  "keydown",
  "blur",
  "pointerdown",
  "pointermove",
  "pointerup",
  "pointerleave",
  "pointercancel",
  "wheel",
].map((event) => `on${event}`);

/** @param {Child} child @returns {(Node | string)[]} */
function flattened(child) {
  if (Array.isArray(child)) return child.flatMap(flattened);
  if (child === false || child === null || child === undefined || child === "") return [];
  return [child instanceof Node ? child : String(child)];
}

/** @template {HTMLElement | SVGElement} T @param {T} element @param {Attributes} attributes @param {Child} children */
function populated(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (typeof value === "function") Reflect.set(element, name, value);
    // The content security policy forbids the attribute, but not the property.
    else if (name === "style") element.style.cssText = String(value);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...flattened(children));
  return element;
}

/** An element from a name such as `p.note.wide`. @param {string} name @param {Attributes} attributes @param {Child[]} children */
export function html(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  return populated(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

/** @param {string} name @param {Attributes} attributes @param {Child[]} children */
export function svg(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return populated(element, { class: classes.join(" ") || null, ...attributes }, children);
}

/** @param {HTMLElement} old @param {HTMLElement} fresh */
function morph(old, fresh) {
  // Keep `open`, which the user toggles on a disclosure.
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(fresh, name));
  if (old instanceof HTMLInputElement && fresh instanceof HTMLInputElement) {
    // Once a field has been used, its attributes no longer set what it shows. One without `value` keeps what was typed.
    if (fresh.hasAttribute("value") && old.value !== fresh.value) old.value = fresh.value;
    old.checked = fresh.checked;
  }
  const chosen = fresh instanceof HTMLSelectElement && fresh.value;
  patch(old, [...fresh.childNodes]);
  if (chosen !== false && old instanceof HTMLSelectElement && old.value !== chosen) old.value = chosen;
}

/**
 * Changes a parent's children in place, which keeps the focus, a selection and a drag.
 * An element is reused only for one with the same `data-key`.
 * @param {Element} parent @param {Child} children
 */
export function patch(parent, children) {
  const identity = (/** @type {Node} */ node) =>
    node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key")}` : node.nodeName;
  const nodes = flattened(children).map((it) => (typeof it === "string" ? new Text(it) : it));
  const wanted = new Set(nodes.map(identity));
  /** @type {ChildNode | null} */
  let old = parent.firstChild;
  const dropOld = () => {
    const gone = old;
    old = old && old.nextSibling;
    gone?.remove();
  };
  for (const fresh of nodes) {
    while (old && !wanted.has(identity(old))) dropOld();
    if (!old || identity(old) !== identity(fresh)) {
      parent.insertBefore(fresh, old);
      continue;
    }
    if (old instanceof Element) morph(/** @type {HTMLElement} */ (old), /** @type {HTMLElement} */ (fresh));
    else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    old = old.nextSibling;
  }
  while (old) dropOld();
}

const renderer = { draw: () => {}, isDue: false };

/**
 * Shows a view, and again after each `redraw`.
 * @param {() => Child} view @param {(draw: () => void) => void} around Is given each drawing to do.
 */
export function mount(view, around = (draw) => draw()) {
  const root = document.body.appendChild(html("div.app"));
  renderer.draw = () => around(() => patch(root, view()));
  renderer.draw();
}

export const drawNow = () => renderer.draw();

export function redraw() {
  if (renderer.isDue) return;
  renderer.isDue = true;
  requestAnimationFrame(() => {
    renderer.isDue = false;
    renderer.draw();
  });
}
