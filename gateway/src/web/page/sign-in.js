// Asks for the token.

import { html } from "./dom.js";
import { badge, card } from "./figures.js";

/** @param {string} title @param {(token: string) => void} onSignIn @param {string | false} complaint */
export function signInForm(title, onSignIn, complaint) {
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    onSignIn(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token")));
  };
  return html(
    "div.narrow",
    {},
    card(
      { title },
      html(
        "form.now",
        { onsubmit },
        html("input", {
          name: "token",
          type: "password",
          required: true,
          autocomplete: "current-password",
          placeholder: "Token",
          "aria-label": "Token",
        }),
        html("button.class", {}, "Sign in"),
      ),
      complaint && html("p", { role: "alert" }, badge("bad", complaint)),
      html(
        "p.note",
        {},
        "Open the link that the gateway printed when it first started. Or copy the token from ",
        html("code", {}, "http.token"),
        " in its state folder, which is ",
        html("code", {}, "~/.local/state/fogline/home/gateway"),
        " by default, or from the file or variable that the deployment names under [http]. For a phone, ",
        html("code", {}, "fogline-gateway status DEPLOYMENT --link"),
        " prints a QR code. This browser will remember it.",
      ),
    ),
  );
}
