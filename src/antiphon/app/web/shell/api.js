// Requests to the server. Addresses are relative, so that the pages also work mounted under a prefix.

import { element } from "./dom.js";

const STORED_KEY = "antiphon.key";
let asking = null;

export class Unreachable extends Error {}

// A fragment never reaches a server or its logs. It is taken out of the address bar before anybody shares that.
function takeKeyFromLink() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return;
  sessionStorage.setItem(STORED_KEY, key);
  history.replaceState(null, "", location.pathname + location.search);
}
takeKeyFromLink();
addEventListener("hashchange", takeKeyFromLink);

/**
 * Fetch with the key, asking the user for it if the server refuses. Throws an Error with the server's message.
 * `options` may be a function of whether there is a key; its `json` becomes the body.
 */
export async function request(path, options = {}) {
  for (;;) {
    const key = sessionStorage.getItem(STORED_KEY);
    const { json, headers, ...rest } = typeof options === "function" ? options(Boolean(key)) : options;
    const response = await fetch(path, {
      ...(json !== undefined && { method: "POST", body: JSON.stringify(json) }),
      ...rest,
      headers: {
        ...(json !== undefined && { "Content-Type": "application/json" }),
        ...(key && { Authorization: `Bearer ${key}` }),
        ...headers,
      },
    }).catch(() => {
      throw new Unreachable("The server cannot be reached. Check that it is running.");
    });
    if (response.ok) return response;
    if (response.status !== 401) {
      const body = await response.json().catch(() => null);
      throw new Error(body?.error?.message ?? `The server answered with status ${response.status}.`);
    }
    asking ??= askForKey(Boolean(key)).finally(() => (asking = null));
    await asking;
  }
}

export async function api(path, options) {
  return (await request(path, options)).json();
}

function askForKey(refused) {
  const input = element("input", { type: "password", "aria-label": "Key", required: true, pattern: "\\s*[ -~]+\\s*" });
  const hint = "It is in the link that antiphon serve printed, or is the one that you set as ANTIPHON_API_KEY.";
  const dialog = element(
    "dialog",
    { class: "card", "aria-labelledby": "key-title" },
    element(
      "form",
      { method: "dialog" },
      element("h2", { id: "key-title" }, refused ? "That key was refused" : "Enter the server's key"),
      element("p", { class: "quiet" }, hint),
      input,
      element("button", { class: "primary", value: "entered" }, "Continue"),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve, reject) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      if (dialog.returnValue !== "entered") return reject(new Error("The server's key is needed."));
      sessionStorage.setItem(STORED_KEY, input.value.trim());
      resolve();
    });
  });
}
