import { api } from "../shell/api.js";
import { byId, element } from "../shell/dom.js";
import { badge, reporting } from "./common.js";
import { fields } from "./fields.js";

let file, types, readFields;
let editing = null;

function drawFields() {
  const type = types.find((each) => each.type === byId("type").value);
  const stored = file.records[editing];
  const [nodes, read] = fields(type.settings, stored?.type === type.type ? stored : {}, type.settings, type.voices);
  byId("summary").textContent = `${type.summary}.`;
  byId("fields").replaceChildren(...nodes);
  readFields = read;
}

function open(name) {
  editing = name in file.records ? name : null;
  const entry = (each, label) =>
    element("button", { "aria-current": each === editing && "true", click: () => open(each) }, label, each === file.provider && badge("in use", "good"));
  const bare = !(file.provider in file.records) && element("p", { class: "quiet small" }, `Calls use ${file.provider}, with its defaults.`);
  byId("records").replaceChildren(...Object.keys(file.records).map((each) => entry(each, each)), entry(null, "New provider"), bare || "");
  Object.assign(byId("name"), { value: editing ?? "", readOnly: editing !== null });
  Object.assign(byId("use"), { checked: editing === file.provider, disabled: editing === file.provider });
  byId("type").value = file.records[editing]?.type ?? types[0].type;
  byId("remove").hidden = editing === null;
  tell("");
  drawFields();
}

function tell(text, tone = "") {
  Object.assign(byId("result"), { textContent: text, className: text && `result ${tone}` });
}

function change() {
  const name = byId("name").value;
  if (editing === null && name in file.records) throw new Error(`There is a provider called ${name} already.`);
  return { version: file.version, name, record: { type: byId("type").value, ...readFields() }, use: byId("use").checked };
}

function telling(work) {
  return (event) => {
    event.preventDefault();
    work().catch((error) => tell(error.message, "bad"));
  };
}

async function save(edit) {
  file = await api("api/configuration", { json: edit });
  open(edit.name);
  tell("Saved. It takes effect when the server next starts.", "good");
}

async function test() {
  if (!byId("form").reportValidity()) return;
  tell("Testing…");
  const { ok, message } = await api("api/configuration/test", { json: change() });
  tell(message, ok ? "good" : "bad");
}

async function remove() {
  if (confirm(`Remove ${editing}?`)) await save({ version: file.version, name: editing, record: null });
}

byId("type").addEventListener("change", drawFields);
byId("form").addEventListener("submit", telling(async () => save(change())));
byId("test").addEventListener("click", telling(test));
byId("remove").addEventListener("click", telling(remove));
reporting(async () => {
  file = await api("api/configuration");
  types = file.types.filter((type) => type.settings);
  byId("path").textContent = file.path;
  byId("type").append(...types.map(({ type }) => element("option", {}, type)));
  byId("editor").hidden = false;
  open(file.provider);
})();
