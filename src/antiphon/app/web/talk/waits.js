// How long the answers took to begin.

import { byId, element } from "../shell/dom.js";

const STAGES = {
  recognition: "Recognition",
  decision: "Deciding to answer",
  model: "Model",
  synthesis: "Synthesis",
  end_of_turn: "Making sure you finished",
};
const waits = [];

export function showWait({ wait_ms: waitMs, stages, kind }) {
  if (waitMs == null || kind === "phrase") return; // a holding phrase is not the answer
  waits.push(waitMs);
  waits.sort((a, b) => a - b);
  const median = (waits[Math.floor((waits.length - 1) / 2)] + waits[Math.floor(waits.length / 2)]) / 2;
  byId("last-wait").textContent = `${waitMs} ms`;
  byId("median-wait").textContent = `${Math.round(median)} ms`;
  const spent = Object.entries(stages).filter(([, ms]) => ms > 0);
  byId("stage-bar").replaceChildren(...spent.map(segment));
  byId("stages").replaceChildren(...spent.map(row));
}

function segment([stage, ms]) {
  const node = element("span", { "data-stage": stage });
  node.style.flexGrow = ms;
  return node;
}

function row([stage, ms]) {
  return element("div", { "data-stage": stage }, element("dt", {}, STAGES[stage] ?? stage), element("dd", {}, `${ms} ms`));
}
