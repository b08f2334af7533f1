// One session: its figures, transcript and waits, kept fresh while the call goes on.

import { api, request } from "../shell/api.js";
import { byId, element } from "../shell/dom.js";
import { stageBar, STAGES } from "../shell/stages.js";
import { badge, clock, keepFresh, reporting, when } from "./common.js";
import { drawTimeline } from "./timeline.js";

const FAULTS = ["error", "provider_failed", "protocol_error"];

export function outcome({ end_reason: reason }) {
  return reason ? badge(reason, FAULTS.includes(reason) ? "bad" : "") : badge("open", "good");
}

function figures({ turns, summary: { times_ms: times, counts } }) {
  const wait = (percentile) => (times.wait ? `${times.wait[percentile]} ms` : "–");
  return Object.entries({
    "User turns": counts.turns,
    "Median wait": wait("p50"),
    "95th percentile": wait("p95"),
    Interrupted: counts.interruptions,
    "Tool calls": turns.flatMap((turn) => turn.tools).length,
    Errors: Object.values(counts.errors).reduce((sum, count) => sum + count, 0),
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

function waterfall({ turns }) {
  const waits = turns.flatMap((turn) => turn.responses).filter(({ wait_ms }) => wait_ms != null);
  const longest = waits.reduce((most, { wait_ms }) => Math.max(most, wait_ms), 1);
  return waits.map(({ at_ms, kind, wait_ms, stages }) => {
    const bar = stageBar(stages);
    bar.style.width = `${(100 * wait_ms) / longest}%`;
    return element(
      "li",
      {},
      element("time", { class: "quiet small" }, clock(at_ms)),
      element("b", { class: "small" }, `${wait_ms} ms`),
      element("span", { class: "bar" }, bar, kind === "phrase" && badge("holding")),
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
  byId("stage-legend").append(...Object.entries(STAGES).map(([stage, name]) => element("span", { "data-stage": stage }, name)));

  await keepFresh(async () => {
    const [session, { report, faults, floor }] = await Promise.all([api(path), api(`${path}/timeline`)]);
    byId("title").replaceChildren(when(session.started_at), floor ? badge(`live: ${floor}`, "good") : outcome(session));
    byId("about").textContent = [session.principal, session.channel, session.provider, session.id].join(" · ");
    byId("detail").hidden = false;
    const state = JSON.stringify([session.entries, report, faults]);
    if (state !== drawn) {
      drawn = state;
      byId("figures").replaceChildren(...figures(report));
      byId("transcript").replaceChildren(...session.entries.map(line));
      byId("waterfall").replaceChildren(...waterfall(report));
      drawTimeline(byId("timeline"), session.entries, report.turns, faults, jumpTo);
      if (floor) byId("transcript").lastChild?.scrollIntoView({ block: "nearest" });
    }
    if (session.recorded && session.ended_at) {
      Object.assign(byId("recording"), { src: await objectUrl(path, "wav"), hidden: false });
    }
    return !session.ended_at;
  }, 1000);
}
