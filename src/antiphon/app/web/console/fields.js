// A form made from a provider's JSON Schema. Each builder returns its nodes, and a function that reads them back.

import { element } from "../shell/dom.js";

const PARTS = { stt: "Speech recognition", llm: "Language model", tts: "Speech synthesis" };

function title(name) {
  const words = name.replaceAll("_", " ").replace(/\b(api|url|id)\b/g, (word) => word.toUpperCase()).replace(/ (ms|s)$/, " ($1)");
  return words[0].toUpperCase() + words.slice(1);
}

/** The forms that a field can take, with references followed and "or null" left out. */
function forms(field, schema) {
  if (field.$ref) return forms(schema.$defs[field.$ref.split("/").pop()], schema);
  return (field.anyOf ?? field.oneOf)?.flatMap((form) => forms(form, schema)) ?? (field.type === "null" ? [] : [field]);
}

function options(values, chosen) {
  return values.map(([value, text]) => element("option", { value, selected: value === chosen }, text));
}

function control(name, field, form, value, voices) {
  const hint = field.default == null || typeof field.default === "object" ? "" : String(field.default);
  const choices = form.type === "boolean" ? [true, false] : form.enum;
  if (choices) {
    const all = [["", hint ? `Default (${hint})` : "Default"], ...choices.map((each) => [JSON.stringify(each), String(each)])];
    const node = element("select", {}, ...options(all, JSON.stringify(value)));
    return [[node], () => (node.value ? JSON.parse(node.value) : undefined)];
  }
  if (form.type === "object" || form.type === "array") {
    const node = element("textarea", { rows: 1, placeholder: "JSON" }, value === undefined ? "" : JSON.stringify(value));
    return [[node], () => (node.value.trim() ? JSON.parse(node.value) : undefined)];
  }
  const numeric = (form.type === "number" || form.type === "integer") && typeof value !== "string";
  const list = name === "voice" && voices.length > 0 && element("datalist", { id: "voices" }, ...options(voices.map((v) => [v, v])));
  const type = form.writeOnly ? "password" : numeric ? "number" : "text";
  const node = element("input", { type, step: "any", value, placeholder: !form.writeOnly && hint, list: list && "voices", autocomplete: "off" });
  if (form.writeOnly) node.addEventListener("focus", () => node.select());
  return [[node, list], () => (node.value === "" ? undefined : numeric ? Number(node.value) : node.value)];
}

/** A cascade's part: a choice of type, and that type's fields. Its backups are kept as they are. */
function part(name, kinds, value, schema) {
  const [first, ...backups] = [value ?? []].flat();
  const typeOf = (kind) => kind.properties.type.const;
  const chosen = first ? (first.type ?? typeOf(kinds[0])) : "";
  const choice = element("select", {}, ...options([["", "Default"], ...kinds.map((kind) => [typeOf(kind), typeOf(kind)])], chosen));
  const box = element("div", { class: "fields" });
  let read;
  function draw() {
    const kind = kinds.find((each) => typeOf(each) === choice.value) ?? { properties: {} };
    const [nodes, readFields] = fields(kind, choice.value === chosen ? (first ?? {}) : {}, schema);
    box.replaceChildren(element("label", {}, "Type", choice), ...nodes);
    read = readFields;
  }
  choice.addEventListener("change", () => (draw(), choice.focus()));
  draw();
  const note = backups.length > 0 && element("p", { class: "quiet small" }, `Backups, kept as they are: ${backups.length}.`);
  return [
    element("fieldset", {}, element("legend", {}, PARTS[name] ?? title(name)), box, note),
    () => {
      const table = choice.value ? { type: choice.value, ...read() } : undefined;
      return table && Array.isArray(value) ? [table, ...backups] : table;
    },
  ];
}

export function fields(table, record, schema = table, voices = []) {
  const built = Object.entries(table.properties)
    .filter(([name]) => name !== "type")
    .map(([name, field]) => {
      const [form] = forms(field, schema);
      if (form.items?.discriminator) return [name, ...part(name, forms(form.items, schema), record[name], schema)];
      const [nodes, read] = control(name, field, form, record[name], voices);
      const help = field.description && element("span", { class: "quiet small" }, field.description);
      return [name, element("label", {}, title(name), ...nodes, help), read];
    });
  const read = () => Object.fromEntries(built.map(([name, , value]) => [name, value()]).filter(([, value]) => value !== undefined));
  return [built.map(([, node]) => node), read];
}
