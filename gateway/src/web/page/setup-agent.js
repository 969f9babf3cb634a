// An agent as a source: how to start one.

import { html } from "./dom.js";
import { forShell } from "./format.js";
import { agentCommand } from "./guidance.js";
import { heardLine } from "./setup-mqtt.js";

/** @param {string[]} lines */
const commands = (...lines) => html("pre", { tabindex: 0 }, lines.join("\n"));

/** @param {Status} status @param {Settings} settings */
export function agentSource(status, { file }) {
  const steps = status.broker.has_accounts
    ? [
        html("p", {}, "An agent reads what is wired to a device. Give it an account, on the gateway's machine:"),
        commands(`fogline-gateway provision ${forShell(file)} pi-1`),
        html("p", {}, "Copy its folder to the device, and run this there:"),
        commands("fogline-agent sensors >> device.toml", "fogline-agent run --config device.toml"),
      ]
    : [
        html("p", {}, "An agent reads what is wired to a device. Run this there, with a name of your own for pi-1:"),
        commands("fogline-agent sensors > device.toml", agentCommand(status, "pi-1")),
        html("p.note", {}, "From another machine, give the broker's address on your network."),
      ];
  return [steps, heardLine("agents", "No agent has told of a sensor yet.")];
}
