// Importing this gives a page its header, navigation and theme.

import "./api.js";
import { element, icon } from "./dom.js";

const PAGES = [
  ["./", "Talk"],
  ["sessions", "Sessions"],
  ["operations", "Operations"],
  ["configuration", "Configuration"],
];
const STORED_THEME = "antiphon.theme";

function link([address, name]) {
  const here = new URL(address, location.href).pathname === location.pathname;
  return element("a", { href: address, "aria-current": here && "page" }, name);
}

function switchTheme() {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
  localStorage.setItem(STORED_THEME, root.theme);
}

document.documentElement.dataset.theme = localStorage.getItem(STORED_THEME) ?? "";
document.body.prepend(
  element(
    "header",
    { class: "site-header" },
    element(
      "a",
      { class: "brand", href: "./", "aria-label": "Antiphon" },
      element("img", { src: "static/icon.svg", alt: "", width: 24, height: 24 }),
      element("span", {}, "Antiphon"),
    ),
    element("nav", { "aria-label": "Pages" }, ...PAGES.map(link)),
    element("button", { class: "plain square", "aria-label": "Switch light and dark", click: switchTheme }, icon("theme")),
  ),
);
