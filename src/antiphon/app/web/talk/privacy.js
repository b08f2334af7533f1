// The caller's consents, and the masked field for a value that a tool asks for.

import { byId } from "../shell/dom.js";

const KINDS = ["processing", "recording"];

export function connectPrivacy(currentCall) {
  for (const kind of KINDS) {
    byId(`consent-${kind}`).onclick = (event) => {
      // The box shows what the server holds, so it changes only on the server's word.
      event.preventDefault();
      currentCall()?.setConsent(kind, event.target.checked);
    };
  }
  byId("secure-entry").onsubmit = (event) => {
    event.preventDefault();
    currentCall()?.submitSecret(byId("secret").value);
    byId("secret").value = "";
  };
}

export function showPrivacy({ type, payload }) {
  if (type === "session.started") {
    showEntry(null);
    const { consents, wanted } = payload.consent;
    for (const kind of KINDS) showConsent(kind, consents[kind], wanted.includes(kind));
  }
  if (type === "consent.changed") {
    showConsent(payload.kind, payload.given, !byId(`consent-${payload.kind}`).parentElement.hidden);
  }
  if (type === "secure_entry.requested") showEntry(payload.prompt);
  if (type === "secure_entry.ended") showEntry(null);
}

export function closePrivacy() {
  showEntry(null);
  for (const kind of KINDS) showConsent(kind, false, false);
}

/** A recording is always shown, whoever turned it on. */
function showConsent(kind, given, wanted) {
  const box = byId(`consent-${kind}`);
  box.checked = given;
  box.parentElement.hidden = !wanted && !(kind === "recording" && given);
}

function showEntry(prompt) {
  byId("secret").value = "";
  byId("secret-prompt").textContent = prompt ?? "";
  byId("secure-entry").hidden = prompt === null;
  if (prompt !== null) byId("secret").focus();
}
