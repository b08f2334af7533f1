// What the console's pages share.

import "../shell/shell.js";
import { Unreachable } from "../shell/api.js";
import { byId, element } from "../shell/dom.js";

const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const when = (seconds) => WHEN.format(seconds * 1000);
export const badge = (text, tone = "") => element("span", { class: `badge ${tone}` }, text.replaceAll("_", " "));

export function clock(ms) {
  const seconds = Math.floor(ms / 1000);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

/** Wrap a handler so that its failure is shown on the page. */
export function reporting(work) {
  return async (event) => {
    event?.preventDefault?.();
    try {
      byId("notice").textContent = "";
      await work(event);
    } catch (error) {
      byId("notice").textContent = error.message;
    }
  };
}

/** Run `work` now, and again after each pause for as long as it returns true and the page is in view. */
export async function keepFresh(work, pauseMs) {
  let outage = "";
  for (;;) {
    try {
      if (!document.hidden) {
        const again = await work();
        if (outage) byId("notice").textContent = outage = "";
        if (!again) return;
      }
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      byId("notice").textContent = outage = error.message; // it may only be restarting
    }
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
}
