// What to do next, until every device has joined and every task is taught.

import { html } from "./dom.js";
import { card } from "./figures.js";
import { count, counted, forShell, inNaturalOrder } from "./format.js";
import { kindOf } from "./kinds.js";
import { taskLink } from "./links.js";

const COMMANDS_SHOWN = 3;

/** @param {Status} status */
function connectCard({ deployment, broker, devices }) {
  const absent = devices.filter((it) => it.silent_s === null).sort((a, b) => inNaturalOrder(a.name, b.name));
  if (absent.length === 0) return null;
  const head = { title: "Next, connect a device", isWide: true };
  const state =
    absent.length === devices.length
      ? "The gateway is running, and no device has connected yet."
      : `${count(absent.length)} of ${counted(devices.length, "device")} ${absent.length === 1 ? "has" : "have"} not connected yet.`;
  const commands = (/** @type {(device: string) => string} */ command) =>
    html(
      "pre",
      { tabindex: 0 },
      absent.slice(0, COMMANDS_SHOWN).map((it) => `${command(forShell(it.name))}\n`),
      absent.length > COMMANDS_SHOWN && `# and ${count(absent.length - COMMANDS_SHOWN)} more`,
    );
  if (broker.has_accounts) {
    return card(
      head,
      html("p", {}, `${state} Give each an account:`),
      commands((device) => `fogline-gateway provision DEPLOYMENT ${device}`),
      html("p", {}, "Copy its folder to it, and start its agent there:"),
      html("pre", { tabindex: 0 }, "fogline-agent run --config device.toml"),
    );
  }
  return card(
    head,
    html("p", {}, `${state} Start an agent on each:`),
    commands(
      (device) =>
        `fogline-agent run --broker ${forShell(broker.url)} --deployment ${forShell(deployment)} --device ${device} --config device.toml`,
    ),
    html(
      "p.note",
      {},
      html("code", {}, "fogline-agent sensors"),
      " lists what a device file can name. To try it without sensors, put ",
      html("code", {}, "--play RECORDING"),
      " in place of ",
      html("code", {}, "--config"),
      ". From another machine, give the broker's address on your network.",
    ),
  );
}

/** @param {Task} task */
export const isUntaught = (task) =>
  kindOf(task).needsLabels && task.decision !== null && (task.labels_learned === 0 || task.warming_up > 0);

/** @param {Task} task @param {boolean} isOnItsPage */
export function teachingAdvice(task, isOnItsPage) {
  const learned = `${task.name} has learned ${counted(task.labels_learned, "label")}`;
  const state =
    task.labels_learned === 0
      ? `Readings are coming in, but ${task.name} has learned nothing.`
      : task.deciders > 1
        ? `${learned}, and is still warming up in ${count(task.warming_up)} of ${counted(task.deciders, kindOf(task).subjectNoun)}.`
        : `${learned}, and is still warming up.`;
  const mark = kindOf(task).hasIds(task) ? "tap a part on its timeline" : "drag over its timeline";
  return html(
    "p",
    {},
    `${state} Tap what is the case now, or `,
    !isOnItsPage && [html("a", { href: taskLink(task.name) }, `open ${task.name}`), " and "],
    `${mark}. Label a few separate stretches of each class.`,
  );
}

/** @param {Status} status */
export function nextSteps(status) {
  const { broker, tasks } = status;
  if (!broker.connected) return null;
  if (broker.ceded_tasks.length > 0) {
    const advice = "Another gateway claimed them first, and the log says which. Stop one, or share the tasks out.";
    return card({ title: `Not run here: ${broker.ceded_tasks.join(", ")}`, isWide: true }, html("p", {}, advice));
  }
  const advice = tasks.filter(isUntaught).map((task) => teachingAdvice(task, false));
  return [connectCard(status), advice.length > 0 && card({ title: "Next, teach it", isWide: true }, advice)];
}
