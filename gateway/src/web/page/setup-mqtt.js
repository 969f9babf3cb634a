// MQTT topics as a source, and the choice of the broker.

import { forgetSensors, listingOf } from "./catalogue.js";
import { html } from "./dom.js";
import { badge } from "./figures.js";
import { counted } from "./format.js";
import {
  actionForm,
  attempt,
  button,
  failureOf,
  field,
  secretInput,
  sentence,
  submitButton,
  textInput,
} from "./forms.js";
import { edit } from "./settings.js";

let isChanging = false;
/** By the action of its form. @type {Map<string, { url: string, username: string }>} */
const typed = new Map();

/** @param {{ url: string | null, username?: string, password?: string }} broker */
export async function joinBroker(broker) {
  await edit("PUT", "broker", broker);
  forgetSensors("mqtt", "agents");
}

/** @param {string} action @param {string} url @param {string} username @param {() => void} onJoined @param {Child} [more] */
export function brokerForm(action, url, username, onJoined, more) {
  const join = async (/** @type {FormData} */ fields) => {
    const [address, user, password] = ["url", "username", "password"].map((name) => String(fields.get(name)));
    const whole = address.includes("://") ? address.trim() : `mqtt://${address.trim()}`;
    await joinBroker({ url: whole, ...(user && { username: user }), ...(password && { password }) });
    typed.delete(action);
    onJoined();
  };
  const texts = typed.get(action) ?? { url, username };
  /** @type {(name: "url" | "username", attributes?: import("./dom.js").Attributes) => Child} */
  const input = (name, attributes) =>
    textInput(texts[name], (text) => typed.set(action, { ...texts, ...typed.get(action), [name]: text }), {
      name,
      ...attributes,
    });
  return actionForm(
    action,
    join,
    html(
      "div.entries",
      {},
      field("Broker", input("url", { required: true, placeholder: "mqtt://192.168.1.10:1883" })),
      field("User name", input("username")),
      field("Password", secretInput("password")),
    ),
    html("div.now", {}, submitButton(action, "Join", "Joining…"), more),
  );
}

/** How many sensors a source has told of so far. @param {SensorSource} source @param {string} ifNone */
export function heardLine(source, ifNone) {
  const { sensors, cause } = listingOf(source) ?? {};
  const heard = sensors?.length ? `${counted(sensors.length, "sensor")} so far, listed below.` : ifNone;
  return html(
    "p",
    { "data-key": "heard" },
    cause ? badge("warn", sentence(cause)) : [badge("calm", "Listening"), ` ${heard}`],
  );
}

/** @param {Settings} settings */
export function mqttSource({ broker }) {
  const done = () => (isChanging = false);
  if (isChanging) {
    const [url, username] = broker.embedded ? ["", ""] : [broker.url, broker.username ?? ""];
    return brokerForm("broker", url, username, done, button("Cancel", done));
  }
  const goBack = () => attempt("embedded", () => joinBroker({ url: null }));
  return [
    html(
      "div.now",
      {},
      html(
        "p",
        {},
        broker.embedded ? "Fogline's own broker is at " : "The broker is ",
        html("code", {}, broker.url),
        ".",
      ),
      button("Use another broker", () => (isChanging = true), { class: "plain" }),
      !broker.embedded && button("Use Fogline's own", goBack, { class: "plain" }),
    ),
    failureOf("embedded"),
    heardLine("mqtt", "Nothing is heard yet. Many devices speak only every few minutes."),
  ];
}
