// One session: its figures, transcript and waits, kept fresh while the call goes on.

import { api, request } from "../shell/api.js";
import { byId, element } from "../shell/dom.js";
import { badge, clock, keepFresh, reporting, when } from "./common.js";
import { drawTimeline } from "./timeline.js";

const STAGES = ["recognition", "decision", "model", "synthesis", "end_of_turn"];
const FAULTS = ["error", "provider_failed", "protocol_error"];

export function outcome({ end_reason: reason }) {
  return reason ? badge(reason, FAULTS.includes(reason) ? "bad" : "") : badge("open", "good");
}

const ofType = (events, type) => events.filter(([, kind]) => kind === type);

function figures(session, events) {
  const waits = ofType(events, "assistant.audio.started")
    .filter(([, , { kind, wait_ms }]) => kind !== "phrase" && wait_ms != null)
    .map(([, , { wait_ms }]) => wait_ms)
    .sort((a, b) => a - b);
  const wait = (share) => (waits.length ? `${waits[Math.ceil(share * waits.length) - 1]} ms` : "–");
  return Object.entries({
    "User turns": session.entries.filter((entry) => entry.role === "user").length,
    "Median wait": wait(0.5),
    "95th percentile": wait(0.95),
    Interrupted: session.entries.filter((entry) => entry.interrupted).length,
    "Tool calls": ofType(events, "tool.finished").length,
    Errors: ofType(events, "error").length,
  }).map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, String(value))));
}

function line(entry) {
  const text = entry.role === "tool" ? `${entry.name} ${entry.arguments} → ${entry.output}` : entry.text;
  return element(
    "li",
    { id: `line-${entry.id}`, class: entry.role },
    element("time", { class: "quiet small" }, clock(entry.started_ms)),
    element("b", { class: "small" }, entry.role === "assistant" ? "agent" : entry.role),
    element("span", {}, text, entry.interrupted && badge("cut short", "warn")),
  );
}

function waterfall(events) {
  const waits = ofType(events, "assistant.audio.started").filter(([, , { wait_ms }]) => wait_ms != null);
  const longest = waits.reduce((most, [, , { wait_ms }]) => Math.max(most, wait_ms), 1);
  return waits.map(([at, , { kind, wait_ms, stages }]) => {
    const said = STAGES.map((stage) => `${stage.replaceAll("_", " ")} ${stages[stage]} ms`).join(", ");
    const parts = STAGES.map((stage) => {
      const part = element("i", { class: stage });
      part.style.width = `${(100 * stages[stage]) / longest}%`;
      return part;
    });
    return element(
      "li",
      { title: said },
      element("time", { class: "quiet small" }, clock(at)),
      element("b", { class: "small" }, `${wait_ms} ms`),
      element("span", { class: "bar", role: "img", "aria-label": said }, ...parts, kind === "phrase" && badge("holding")),
    );
  });
}

async function objectUrl(path, format) {
  return URL.createObjectURL(await (await request(`${path}/export?format=${format}`)).blob());
}

function jumpTo(entryId, atMs) {
  byId(`line-${entryId}`)?.scrollIntoView({ block: "nearest" });
  byId("recording").currentTime = atMs / 1000;
}

export async function showSession(id) {
  const path = `api/sessions/${encodeURIComponent(id)}`;
  let drawn = "";
  const save = async () => element("a", { href: await objectUrl(path, "jsonl"), download: `${id}.jsonl` }).click();
  const erase = async () => {
    if (!confirm("Erase this session for good?")) return;
    await api(path, { method: "DELETE" });
    location.assign("sessions");
  };
  byId("export").addEventListener("click", reporting(save));
  byId("erase").addEventListener("click", reporting(erase));
  byId("stage-legend").append(...STAGES.map((stage) => element("span", { class: stage }, stage.replaceAll("_", " "))));

  await keepFresh(async () => {
    const [session, { events, floor }] = await Promise.all([api(path), api(`${path}/timeline`)]);
    byId("title").replaceChildren(when(session.started_at), floor ? badge(`live: ${floor}`, "good") : outcome(session));
    byId("about").textContent = [session.principal, session.channel, session.provider, session.id].join(" · ");
    byId("detail").hidden = false;
    const state = JSON.stringify([session.entries, events.length]);
    if (state !== drawn) {
      drawn = state;
      byId("figures").replaceChildren(...figures(session, events));
      byId("transcript").replaceChildren(...session.entries.map(line));
      byId("waterfall").replaceChildren(...waterfall(events));
      drawTimeline(byId("timeline"), session.entries, events, jumpTo);
      if (floor) byId("transcript").lastChild?.scrollIntoView({ block: "nearest" });
    }
    if (session.recorded && session.ended_at) {
      Object.assign(byId("recording"), { src: await objectUrl(path, "wav"), hidden: false });
    }
    return !session.ended_at;
  }, 1000);
}
