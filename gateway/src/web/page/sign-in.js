// Asks for the token.

import { hasToken } from "./api.js";
import { html } from "./dom.js";
import { badge, card } from "./figures.js";

/** @param {(token: string) => void} onSignIn @param {boolean} isLinkRefused Whether the link's token was wrong. */
export function signInForm(onSignIn, isLinkRefused) {
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    onSignIn(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token")));
  };
  const complaint = isLinkRefused ? "The link's token is old or wrong." : hasToken() && "That is not the token.";
  return html(
    "div.narrow",
    {},
    card(
      { title: "This gateway needs its token" },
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
        "It is in the file or variable that the deployment names under [http]. For a phone, ",
        html("code", {}, "fogline-gateway status DEPLOYMENT --link"),
        " prints a QR code. This browser will remember it.",
      ),
    ),
  );
}
