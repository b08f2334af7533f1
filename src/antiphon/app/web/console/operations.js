import { api } from "../shell/api.js";
import { byId, element } from "../shell/dom.js";
import { badge, keepFresh, reporting, when } from "./common.js";

const TONES = { done: "good", waiting: "warn", started: "warn", recorded: "warn", unknown: "bad" };
const DECISIONS = {
  waiting: [["approve", "Approve", "primary"], ["deny", "Deny", "danger"]],
  unknown: [["done", "It went through", ""], ["failed", "It did not", ""]],
};
const MOST = 100;
let drawn = "";

function button(operation, [decision, label, look]) {
  async function decide() {
    if (operation.state === "unknown" && !confirm(`${label}? Check the backend's records first: this is final.`)) return;
    await api(`api/operations/${encodeURIComponent(operation.id)}`, { json: { decision } });
    await refresh();
  }
  return element("button", { class: look, click: reporting(decide) }, label);
}

function card(operation) {
  const facts = {
    Arguments: element("code", {}, operation.arguments),
    "Caller said": operation.approval,
    Result: operation.output,
    Approver: operation.approved_by,
    "Settled by": operation.settled_by,
    Caller: operation.principal,
    Session: element("a", { href: `sessions?id=${encodeURIComponent(operation.session_id)}` }, operation.session_id),
  };
  const rows = Object.entries(facts).flatMap(([name, value]) => (value ? [element("dt", {}, name), element("dd", {}, value)] : []));
  return element(
    "li",
    { class: "card panel" },
    element(
      "div",
      { class: "title-row" },
      element(
        "div",
        {},
        element("h2", {}, operation.read_back ?? operation.tool, badge(operation.state, TONES[operation.state])),
        element("p", { class: "quiet small" }, [operation.tool, when(operation.created_at), operation.id].join(" · ")),
      ),
      element("div", { class: "actions" }, ...(DECISIONS[operation.state] ?? []).map((each) => button(operation, each))),
    ),
    element("dl", { class: "facts small" }, ...rows),
  );
}

async function refresh() {
  const { operations } = await api(`api/operations?limit=${MOST}&unsettled=${byId("unsettled").checked}`);
  const state = JSON.stringify(operations);
  if (state !== drawn) byId("operations").replaceChildren(...operations.map(card));
  drawn = state;
  byId("empty").hidden = operations.length > 0;
  byId("older").hidden = operations.length < MOST;
}

byId("unsettled").addEventListener("change", reporting(refresh));
reporting(() =>
  keepFresh(async () => {
    // A list that moves under the pointer could get the wrong payment approved.
    if (!document.querySelector("#operations button:hover, #operations button:focus")) await refresh();
    return true;
  }, 2000),
)();
