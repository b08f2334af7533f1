// The conversation as it was heard, drawn from the session's public events.

import { element } from "../shell/dom.js";

const MAX_LINES = 500;
const TOOL_TONES = { done: "good", failed: "bad", unknown: "warn" };

export class Transcript {
  #root;
  #lines = new Map(); // by the turn, response or call that each is about

  constructor(root) {
    this.#root = root;
    // A read-back's buttons, or a phone's keyboard, take room from below.
    let height = root.clientHeight;
    new ResizeObserver(() => {
      root.scrollTop += Math.max(0, height - root.clientHeight);
      height = root.clientHeight;
    }).observe(root);
  }

  show({ type, correlation_id: id, session_id: session, payload }) {
    const key = `${session}/${id}`;
    this.#following(() => {
      if (type.startsWith("user.")) this.#showUser(key, type, payload);
      else if (type.startsWith("assistant.")) this.#showAgent(key, type, payload);
      else if (type.startsWith("tool.")) this.#showTool(key, type, payload);
    });
  }

  /** Close whatever was under way, and rule a line under it. */
  divide(text) {
    for (const line of this.#lines.values()) {
      if (line.node.ariaBusy !== "true") continue;
      if (line.text) this.#finish(line, line.heard, line.text.trim(), true);
      line.node.ariaBusy = "false";
    }
    this.#lines.clear();
    this.#following(() => this.#append(element("p", { class: "aside divider" }, text)));
  }

  #showUser(key, type, { text }) {
    if (type === "user.turn.discarded") return this.#lines.get(key)?.node.remove();
    if (type === "user.turn.committed" || type.startsWith("user.transcript.")) {
      const line = this.#lines.get(key) ?? this.#add(key, this.#speech("user", "You"));
      line.words.textContent = text ?? (line.words.textContent || "…");
      line.node.ariaBusy = String(type !== "user.transcript.final");
    }
  }

  #showAgent(key, type, payload) {
    if (type === "assistant.turn.started" && !payload.private) {
      this.#add(key, { ...this.#speech("agent", "Agent"), text: "", heard: "" }).node.hidden = true;
    }
    const line = this.#lines.get(key);
    if (!line) return;
    switch (type) {
      case "assistant.text.delta":
        line.text += payload.text;
        return this.#caption(line);
      case "assistant.caption":
        line.heard = payload.text;
        return this.#caption(line);
      case "assistant.audio.started":
        if (payload.wait_ms != null) line.header.append(element("span", { class: "badge wait" }, `${payload.wait_ms} ms wait`));
        return;
      case "assistant.text.fallback":
        return line.node.append(element("p", { class: "written" }, payload.text));
      case "assistant.turn.ended":
        return this.#finish(line, payload.heard_text, payload.generated_text, payload.interrupted);
    }
  }

  #showTool(key, type, { name, status }) {
    if (type === "tool.requested") return;
    let line = this.#lines.get(key);
    if (!line) {
      const badge = element("span");
      line = this.#add(key, { badge, node: element("p", { class: "aside" }, "Tool", element("code", {}, name), badge) });
    }
    line.badge.textContent = status ?? "running";
    line.badge.className = `badge ${TOOL_TONES[status] ?? ""}`;
  }

  #caption({ node, words, text, heard }) {
    node.hidden = !text.trim();
    words.replaceChildren(heard, element("span", { class: "coming" }, text.trim().slice(heard.length)));
  }

  #finish({ node, header, words }, heard, generated, interrupted) {
    const unheard = generated.slice(heard.length).trim();
    words.replaceChildren(heard);
    if (unheard) {
      const label = element("span", { class: "visually-hidden" }, "Not heard: ");
      words.append(heard && " ", label, element("s", { class: "unheard" }, unheard));
    }
    if (interrupted) header.append(element("span", { class: "badge warn" }, "cut short"));
    node.ariaBusy = "false";
    node.hidden = !generated;
  }

  #speech(who, name) {
    const [header, words] = [element("header", {}, name), element("p", { dir: "auto" })];
    return { header, words, node: element("article", { class: `line ${who}`, "aria-busy": "true" }, header, words) };
  }

  #add(key, line) {
    this.#lines.set(key, line);
    if (this.#lines.size > MAX_LINES) this.#lines.delete(this.#lines.keys().next().value);
    this.#append(line.node);
    return line;
  }

  #append(node) {
    this.#root.querySelector(".welcome")?.remove();
    this.#root.append(node);
    if (this.#root.childElementCount > MAX_LINES) this.#root.firstElementChild.remove();
  }

  /** Keep the newest line in view, unless the user has scrolled back to read. */
  #following(change) {
    const root = this.#root;
    const atEnd = root.scrollHeight - root.scrollTop - root.clientHeight < 160;
    change();
    if (atEnd) root.scrollTop = root.scrollHeight;
  }
}
