// The three lanes. An answer is drawn as far as it was heard, and in outline as far as it was generated.

import { clock } from "./common.js";

const LANE = 36;
const LANES = { user: 0, assistant: 1, tool: 2 };
const LEAST_PX_PER_S = 12;
const LABEL_PX = 32;
const TICKS_S = [1, 2, 5, 10];

function shape(tag, attributes, text) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  if (text) node.append(tag === "rect" ? shape("title", {}, text) : text);
  return node;
}

function spans(entries, turns, faults) {
  const found = entries
    .filter(({ role }) => role === "user" || role === "assistant")
    .map(({ id, role, started_ms, ended_ms, text }) => ({ id, role, from: started_ms, to: ended_ms, text }));
  const silentAt = new Map(found.map(({ id, to }) => [id, to]));
  for (const { id, ended_at_ms, generated_ms, heard_ms } of turns.flatMap((turn) => turn.responses)) {
    if (generated_ms <= heard_ms) continue;
    const [from, unheard] = [silentAt.get(id) ?? ended_at_ms, generated_ms - heard_ms];
    const text = `${(unheard / 1000).toFixed(1)} s generated and not heard`;
    found.unshift({ id, role: "assistant", look: "unheard", from, to: from + unheard, text });
  }
  for (const { call_id, name, at_ms, wait_ms, status } of turns.flatMap((turn) => turn.tools)) {
    const text = status ? `${name}: ${status}, ${wait_ms} ms` : `${name}: running`;
    found.push({ id: `tool-${call_id}`, role: "tool", from: at_ms, to: at_ms + (wait_ms ?? 0), text });
  }
  for (const { at_ms, message } of faults) found.push({ role: "tool", look: "fault", from: at_ms, to: at_ms, text: message });
  return found;
}

export function drawTimeline(box, entries, turns, faults, onPick) {
  const all = spans(entries, turns, faults);
  const seconds = all.reduce((most, span) => Math.max(most, span.to / 1000), 1) + 0.5;
  const scale = Math.max(LEAST_PX_PER_S, box.clientWidth / seconds);
  const drawing = shape("svg", { width: Math.floor(seconds * scale), height: 3 * LANE + 22 });
  const step = TICKS_S.find((tick) => tick * scale >= 70);
  for (let second = 0; second * scale + LABEL_PX < seconds * scale; second += step) {
    const x = second * scale;
    drawing.append(shape("line", { x1: x, x2: x, y2: 3 * LANE + 4 }), shape("text", { x, y: 3 * LANE + 18 }, clock(second * 1000)));
  }
  for (const { id, role, look, from, to, text } of all) {
    const place = { x: (from * scale) / 1000, y: LANES[role] * LANE + 6, width: Math.max(3, ((to - from) * scale) / 1000) };
    const block = shape("rect", { ...place, height: LANE - 12, rx: 4, class: look ?? role }, text);
    block.addEventListener("click", () => onPick(id, from));
    drawing.append(block);
  }
  box.replaceChildren(drawing);
}
