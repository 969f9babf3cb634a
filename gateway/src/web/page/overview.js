// The whole deployment at a glance.

import { openDecision } from "./decision.js";
import { html, redraw } from "./dom.js";
import { badge, bars, card, headline, nothing, table } from "./figures.js";
import { ago, count, counted, duration, percent } from "./format.js";
import { decidedName, kindOf } from "./kinds.js";
import { nowButtons } from "./labelling.js";
import { accuracyHeadline, detectionHeadline, heldOutHeadline, trafficHeadline } from "./scores.js";

const DEVICES_SHOWN = 25;
const COMMANDS_SHOWN = 3;
/** From worst to best. @type {[DeviceState, import("./figures.js").Tone][]} */
const STATES = [
  ["dead", "bad"],
  ["stale", "warn"],
  ["quiet", "calm"],
  ["live", "good"],
];

/** @type {{ state: DeviceState | null, text: string, shown: number }} */
const filter = { state: null, text: "", shown: DEVICES_SHOWN };

/** @param {string} task @param {Record<string, string>} query */
export const taskLink = (task, query = {}) => `#${new URLSearchParams({ task, ...query })}`;

/** @param {Task} task */
export function taskSummary(task) {
  const facts = [
    task.kind,
    `method ${task.method}`,
    task.deciders > 1 && counted(task.deciders, kindOf(task).subjectNoun),
    task.period_s && `every ${duration(task.period_s)}`,
    task.horizon_s > 0 && `${duration(task.horizon_s)} ahead`,
  ];
  return facts.filter(Boolean).join(" · ");
}

/** @param {Task} task @param {LatestDecision} it @param {number} now */
export function statusBadge(task, it, now) {
  const kind = kindOf(task);
  const isOld = kind.decidesEverySlot && task.period_s !== null && now - it.time_s > 3 * task.period_s + 30;
  if (isOld) return badge("bad", "out of date");
  if (it.alarm_open && kind.alarmIsIncident) return badge("bad", "incident open");
  if (it.status === "degraded") {
    const faults = (it.faults ?? []).map(({ feature, fault }) => `${feature} ${fault.replaceAll("-", " ")}`);
    const causes = [...(it.missing ?? []).map((site, place) => (place ? site : `without ${site}`)), ...faults];
    return badge("warn", causes.slice(0, 3).join(", ") + (causes.length > 3 ? "…" : "") || "degraded");
  }
  return it.status === "ok" ? badge("good", "ok") : badge("calm", "warming up");
}

/** @param {Task} task */
function commonestDecision(task) {
  const counts = Object.entries(task.standing).sort((a, b) => b[1] - a[1]);
  const alarms = task.open_alarms > 0 && badge("calm", `${counted(task.open_alarms, "alarm")} open`);
  const [name, most] = counts[0] ?? [null, 0];
  const others = counts.slice(1, 4).map(([other, number]) => `; ${decidedName(task, other)} at ${count(number)}`);
  return {
    value: [decidedName(task, name), alarms],
    note: [name !== null && `at ${count(most)} of ${counted(task.deciders, kindOf(task).subjectNoun)}`, others],
  };
}

/** @param {Task} task @param {number} now */
function labelNotes({ labels_learned, labels_assumed, labels_stopped, labelled_to_s, relearning }, now) {
  return [
    html(
      "p.note",
      {},
      html("b.learned", {}, count(labels_learned)),
      labels_learned === 1 ? " label learned" : " labels learned",
      labels_assumed > 0 && `, ${count(labels_assumed)} of them assumed`,
    ),
    labels_stopped && html("p.note", {}, badge("warn", `labels stopped ${ago(now - (labelled_to_s ?? now))}`)),
    relearning !== null && bars([["relearning", relearning, percent(relearning, 0)]]),
  ];
}

/** @param {Task} task @param {LatestDecision | null} it @param {number} now @param {boolean} isOfAll */
function decisionHeadline(task, it, now, isOfAll) {
  const learned = labelNotes(task, now);
  const kind = kindOf(task);
  if (!it) return headline("Decision", "–", html("p.note", {}, kind.noDecisionNote), learned);
  if (isOfAll && task.deciders > 1) {
    const { value, note } = (kind.summarise ?? commonestDecision)(task);
    return headline("Decision", value, html("p.note", {}, note), learned);
  }
  const sure = it.class === null ? "" : `${percent(it.confidence, 0)} sure, `;
  return headline(
    task.deciders > 1 ? `Decision of ${it.by}` : "Decision",
    [decidedName(task, it.class), statusBadge(task, it, now)],
    html("p.note", {}, sure, kind.decisionAge(ago(now - it.time_s), it)),
    it.because && html("p.note.because", {}, `Because: ${it.because.join(", ")}`),
    learned,
    html("button.plain", { onclick: () => openDecision(task, it.by, it.key) }, "See the votes"),
  );
}

/** @param {Task} task @param {LatestDecision | null} decision @param {number} now @param {boolean} isOfAll */
export function headlines(task, decision, now, isOfAll) {
  const { recordNoun, accuracyCaveat } = kindOf(task);
  const { bytes, raw_bytes, over_s } = task.traffic;
  return html(
    "div.headlines",
    {},
    decisionHeadline(task, decision, now, isOfAll),
    task.detection && detectionHeadline(task.detection),
    task.held_out
      ? heldOutHeadline(task, task.held_out)
      : accuracyHeadline(
          task,
          `over the last ${counted(task.scored, `labelled ${recordNoun}`)}${accuracyCaveat}`,
          task.assumed,
        ),
    over_s > 0
      ? trafficHeadline(bytes, raw_bytes, `over ${duration(over_s)}`)
      : headline("Traffic", "–", html("p.note", {}, "Counted when the first slot ends.")),
  );
}

/** @param {Task} task @param {number} now */
function taskCard(task, now) {
  return html(
    "section.card.wide",
    { "data-key": `task ${task.name}`, "aria-label": task.name },
    html(
      "header",
      {},
      html("div", {}, html("h2.large", {}, task.name), html("p.note", {}, taskSummary(task))),
      html("a.button", { href: taskLink(task.name), "aria-label": `Open ${task.name}` }, "Open →"),
    ),
    task.decision || task.scored > 0
      ? headlines(task, task.decision, now, true)
      : html("p.note", {}, "Nothing is decided until a device reports."),
    task.deciders === 1 && task.decision && html("footer", {}, nowButtons(task, task.decision.by, task.decision)),
  );
}

/** @param {Device[]} devices */
function devicesCard(devices) {
  const change = (/** @type {Partial<typeof filter>} */ to) => {
    Object.assign(filter, { shown: DEVICES_SHOWN }, to);
    redraw();
  };
  const toggles = [...STATES]
    .reverse()
    .map(([state, tone]) =>
      html(
        "button",
        {
          "aria-pressed": String(filter.state === state),
          onclick: () => change({ state: filter.state === state ? null : state }),
        },
        badge(tone, `${count(devices.filter((it) => it.state === state).length)} ${state}`),
      ),
    );
  const search =
    devices.length > DEVICES_SHOWN &&
    html("input", {
      type: "search",
      value: filter.text,
      placeholder: "Find a device",
      "aria-label": "Find a device",
      oninput: (event) => change({ text: event.target.value }),
    });
  const isWanted = (/** @type {Device} */ it) =>
    (filter.state ?? it.state) === it.state && it.name.toLowerCase().includes(filter.text.toLowerCase());
  // Live and quiet devices keep their places, or the table would never hold still.
  const rank = (/** @type {Device} */ it) =>
    Math.min(
      2,
      STATES.findIndex(([state]) => state === it.state),
    );
  const wanted = devices.filter(isWanted).sort((a, b) => rank(a) - rank(b));
  const rows = wanted
    .slice(0, filter.shown)
    .map(({ name, state, reason, silent_s }) => [
      name,
      badge(new Map(STATES).get(state) ?? "bad", state),
      reason,
      silent_s === null ? "never" : ago(silent_s),
    ]);
  const more = wanted.length - rows.length;
  return card(
    {
      title: "Devices",
      note: "The ill come first.",
      tools: html("div.tools", {}, search, html("div.toggles", {}, toggles)),
      isWide: true,
    },
    rows.length > 0
      ? table("Devices", ["Device", "State", "Why", ">Last heard"], rows, ".stacks")
      : nothing("No device matches."),
    more > 0 &&
      html(
        "button.plain",
        { onclick: () => change({ shown: 4 * filter.shown }) },
        `Show more of the other ${count(more)}`,
      ),
  );
}

/** @param {string} word */
const forShell = (word) => (/^[\w.:/,@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** What to do next, until devices report and labels come. @param {Status} status */
function nextStep({ deployment, broker, devices, tasks }) {
  if (!broker.connected) return null;
  if (broker.ceded_tasks.length > 0) {
    const advice = "Another gateway claimed them first, and the log says which. Stop one, or share the tasks out.";
    return card({ title: `Not run here: ${broker.ceded_tasks.join(", ")}`, isWide: true }, html("p", {}, advice));
  }
  if (devices.some((it) => it.silent_s !== null)) {
    const untaught = tasks.find((it) => kindOf(it).needsLabels && it.labels_learned === 0 && it.decision);
    return (
      untaught &&
      card(
        { title: "Next, teach it", isWide: true },
        html(
          "p",
          {},
          "Readings are coming in, but nothing has been learned. Tap what is the case now, or ",
          html("a", { href: taskLink(untaught.name) }, `open ${untaught.name}`),
          " and drag over its timeline. About twenty labelled records, of two classes, make a start.",
        ),
      )
    );
  }
  if (broker.has_accounts) {
    const provision = (/** @type {Device} */ it) => `fogline-gateway provision DEPLOYMENT ${forShell(it.name)}\n`;
    return card(
      { title: "Next, connect a device", isWide: true },
      html("p", {}, "The gateway is running, and no device has connected yet. Give each an account:"),
      html("pre", { tabindex: 0 }, devices.slice(0, COMMANDS_SHOWN).map(provision)),
      html("p", {}, "Copy its folder to it, and start its agent there:"),
      html("pre", { tabindex: 0 }, "fogline-agent run --config device.toml"),
    );
  }
  const command = (/** @type {Device} */ it) =>
    `fogline-agent run --broker ${forShell(broker.url)} --deployment ${forShell(deployment)} --device ${forShell(it.name)} --config device.toml\n`;
  return card(
    { title: "Next, connect a device", isWide: true },
    html("p", {}, "The gateway is running, and no device has connected yet. Start an agent on each:"),
    html(
      "pre",
      { tabindex: 0 },
      devices.slice(0, COMMANDS_SHOWN).map(command),
      devices.length > COMMANDS_SHOWN && `# and ${count(devices.length - COMMANDS_SHOWN)} more`,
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

/** @param {Status} status */
export function overview(status) {
  return [
    html("h1.unseen", { tabindex: -1 }, `Overview of ${status.deployment}`),
    html(
      "div.grid",
      { "data-key": "overview" },
      nextStep(status),
      status.tasks.map((task) => taskCard(task, status.time_s)),
      devicesCard(status.devices),
    ),
  ];
}
