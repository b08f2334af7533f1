// The stages of a wait, as every page names and draws them. Their colours are in shell.css.

import { element } from "./dom.js";

export const STAGES = {
  recognition: "Recognition",
  decision: "Deciding to answer",
  tools: "Tools",
  model: "Model",
  synthesis: "Synthesis",
  end_of_turn: "Making sure the turn ended",
  line: "The line",
};

/** The stages that took any time, in order, each as [stage, ms]. */
export const spent = (stages) => Object.keys(STAGES).flatMap((stage) => (stages[stage] > 0 ? [[stage, stages[stage]]] : []));

export function stageBar(stages) {
  const parts = spent(stages).map(([stage, ms]) => {
    const part = element("i", { "data-stage": stage });
    part.style.flexGrow = ms;
    return part;
  });
  const said = spent(stages).map(([stage, ms]) => `${STAGES[stage]} ${ms} ms`).join(", ");
  return element("span", { class: "stage-bar", role: "img", "aria-label": said, title: said }, ...parts);
}
