// Asking before acting, and saying what came of it.

import { h } from "./dom.js";
import { submitted } from "./widgets.js";

const NOTICE_MS = 10_000;
const notice = document.querySelector("#notice");
let noticeTimer;

/** A failure stays until it is dismissed. */
export function notify(message, { failed = false } = {}) {
  const dismiss = () => notice.replaceChildren();
  // Everything outside a modal dialog is inert, and would not be read aloud.
  (document.querySelector("#detail[open]") ?? document.body).append(notice);
  notice.replaceChildren(h("p", { class: failed && "failed" }, h("span", message),
    h("button.plain", { onclick: dismiss }, "Dismiss")));
  clearTimeout(noticeTimer);
  if (!failed) noticeTimer = setTimeout(dismiss, NOTICE_MS);
}

/**
 * Resolves to what `act(values)` gave, or to undefined if the user backed out.
 * A refusal is shown in the dialog, which keeps what was typed.
 */
export function ask({ title, text, fields = [], verb, destroys = false }, act) {
  const { promise, resolve } = Promise.withResolvers();
  const refusal = h("p.refusal", { role: "alert" });
  const go = h("button", { class: destroys ? "danger solid" : "primary" }, verb);
  const onsubmit = submitted(async (values) => {
    go.disabled = true;
    try {
      resolve(await act(values));
      dialog.close();
    } catch (error) {
      refusal.textContent = error.message;
      go.disabled = false;
      go.focus();
    }
  });
  const dialog = h("dialog.question", { "aria-labelledby": "question-title" },
    h("form", { onsubmit },
      h("h2", { id: "question-title" }, title),
      text && h("p", text),
      fields.map(field),
      refusal,
      h("div.controls", h("button", { type: "button", onclick: () => dialog.close() }, "Back"), go)));
  dialog.onclose = () => {
    dialog.remove();
    resolve();
  };
  document.body.append(dialog);
  dialog.showModal();
  return promise;
}

const field = ({ label, ...attributes }) =>
  h("label", label, h(attributes.type ? "input" : "textarea", { spellcheck: "false", ...attributes }));
