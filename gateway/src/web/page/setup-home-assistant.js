// Home Assistant as a source: its address and its token.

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
  InputError,
  secretInput,
  sentence,
  submitButton,
  textInput,
} from "./forms.js";
import { edit, setup } from "./settings.js";
import { focusQuestion, linkStep, recheckLink } from "./setup-link.js";

const USUAL_ADDRESS = "http://homeassistant.local:8123";
/** As an add-on reaches it, with a token that the user could not give again. */
const ADD_ON_ADDRESS = "http://supervisor/core";

/** What has been typed. While it is null, a Home Assistant that is set up has no form. @type {string | null} */
let address = null;

/** An address that is copied from a browser has the path of a dashboard. @param {string} text */
function originOf(text) {
  if (text === setup.settings?.home_assistant?.url) return text;
  try {
    const url = new URL(text.includes("://") ? text.trim() : `http://${text.trim()}`);
    return /^https?:$/.test(url.protocol) ? url.origin : null;
  } catch {
    return null;
  }
}

function startAfresh() {
  address = null;
  forgetSensors("home-assistant");
  recheckLink();
}

/** @param {FormData} fields */
async function connect(fields) {
  const [url, token] = [originOf(String(fields.get("url"))), String(fields.get("token")).trim()];
  if (!url) throw new InputError(`the address should be like ${USUAL_ADDRESS}`);
  await edit("PUT", "home-assistant", { url, ...(token && { token }) });
  startAfresh();
  focusQuestion();
}

/** @param {string | undefined} stored The address in the file. */
function connectionForm(stored) {
  const text = address ?? stored ?? USUAL_ADDRESS;
  const origin = originOf(text);
  const place = "your profile's Security tab";
  const keepsToken = origin === stored;
  return actionForm(
    "connect",
    connect,
    html(
      "div.entries",
      {},
      field(
        "Address",
        textInput(text, (it) => (address = it), { name: "url", required: true, inputmode: "url" }),
        "As the gateway reaches it.",
      ),
      field(
        "Long-lived access token",
        secretInput("token", { required: !keepsToken, placeholder: keepsToken && "Leave empty to keep it" }),
        [
          "Create one in Home Assistant, at the foot of ",
          origin
            ? html("a", { href: `${origin}/profile/security`, target: "_blank", rel: "noreferrer" }, place)
            : place,
          ".",
        ],
      ),
    ),
    html(
      "div.now",
      {},
      submitButton("connect", "Connect", "Connecting…"),
      stored && button("Cancel", () => (address = null)),
    ),
  );
}

/** @param {Settings} settings */
export function homeAssistantSource({ home_assistant: it }) {
  if (!it || address !== null) return connectionForm(it?.url);
  const listing = listingOf("home-assistant");
  const forget = () => attempt("forget", () => edit("DELETE", "home-assistant").then(startAfresh));
  const cause = it.connected ? listing?.cause : it.error;
  return [
    html(
      "div.now",
      { "data-key": "connection" },
      html(
        "p",
        {},
        it.connected ? badge("good", "Connected") : badge("warn", "Not connected"),
        ` to ${it.url}`,
        listing?.sensors && `, which has ${counted(listing.sensors.length, "sensor")}`,
        ". ",
        cause && sentence(cause),
      ),
      !it.url.startsWith(ADD_ON_ADDRESS) && [
        button("Change", () => (address = it.url), { class: "plain" }),
        button("Disconnect", forget, { class: "plain" }),
      ],
    ),
    failureOf("forget"),
    it.connected && linkStep(),
  ];
}
