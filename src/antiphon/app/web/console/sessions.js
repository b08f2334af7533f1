import { api } from "../shell/api.js";
import { byId, element } from "../shell/dom.js";
import { clock, keepFresh, reporting, when } from "./common.js";
import { outcome, showSession } from "./session.js";

const PAGE = 50;
let shown = [];

function row(session) {
  const link = element("a", { href: `sessions?id=${encodeURIComponent(session.id)}` }, when(session.started_at));
  const length = session.ended_at ? clock((session.ended_at - session.started_at) * 1000) : "";
  const caller = session.principal.startsWith("anonymous:") ? "Anonymous" : session.principal;
  const cells = [link, caller, session.channel, session.provider, length, outcome(session)];
  return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
}

async function list({ older = false } = {}) {
  const query = new URLSearchParams({ search: byId("search").value.trim(), limit: PAGE });
  if (older) query.set("before", shown.at(-1).started_at);
  const { sessions } = await api(`api/sessions?${query}`);
  const all = older ? [...shown, ...sessions] : sessions;
  // Rows that are drawn again lose the keyboard's focus.
  if (JSON.stringify(all) !== JSON.stringify(shown)) byId("rows").replaceChildren(...all.map(row));
  shown = all;
  byId("empty").hidden = all.length > 0;
  byId("more").hidden = sessions.length < PAGE;
}

async function showList() {
  byId("listing").hidden = false;
  byId("search-form").addEventListener("submit", reporting(() => list()));
  byId("more").addEventListener("click", reporting(() => list({ older: true })));
  await keepFresh(async () => {
    if (shown.length <= PAGE && !byId("search").value) await list();
    return true;
  }, 3000);
}

const id = new URLSearchParams(location.search).get("id");
reporting(() => (id ? showSession(id) : showList()))();
