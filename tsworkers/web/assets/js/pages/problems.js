// What is shown instead of a page.

import { token } from "../api.js";
import { h } from "../dom.js";
import { refreshNow } from "../route.js";
import { link, submitted } from "../widgets.js";

export function signInPage() {
  const onsubmit = submitted(({ secret }) => {
    token.set(secret.trim());
    refreshNow();
  });
  const content = h("form.panel.welcome", { onsubmit },
    h("h1", "Sign in"),
    h("p", "Open the link that ", h("code", "tsworkers up"), " prints, or paste a token from ",
      h("code", "tsworkers token create"), "."),
    h("label", "Token", h("input", { name: "secret", type: "password", required: true, autocomplete: "off" })),
    token.get() && h("p.refusal", { role: "alert" }, "That token is not valid. It may have expired or been revoked."),
    h("button.primary", "Sign in"));
  return { title: "Sign in", content, final: true };
}

export function problemPage(error) {
  const title = error.status === 404 ? "Not found" : "This cannot be shown";
  const content = h("div.panel.welcome", h("h1", title), h("p", error.message), link("All workgraphs", "#"));
  return { title, content };
}
