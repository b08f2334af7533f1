// How long the last answer took to begin.

import { byId, element } from "../shell/dom.js";
import { spent, stageBar, STAGES } from "../shell/stages.js";

export function showWait({ wait_ms: waitMs, stages, kind }) {
  if (waitMs == null || kind === "phrase") return; // a holding phrase is not the answer
  byId("last-wait").textContent = `${waitMs} ms`;
  byId("stage-bar").replaceChildren(stageBar(stages));
  byId("stages").replaceChildren(...spent(stages).map(row));
}

function row([stage, ms]) {
  return element("div", { "data-stage": stage }, element("dt", {}, STAGES[stage]), element("dd", {}, `${ms} ms`));
}
