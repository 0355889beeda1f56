// Elements and numbers. Text enters the page only through `append`, so it is never parsed as HTML.

const byId = (id) => document.getElementById(id);
const unique = (items) => [...new Set(items)];

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

const el = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const badge = (text) => el("span", { class: "badge" }, text);
const note = (...text) => el("p", { class: "note" }, text);
const card = (title, ...content) => el("div", { class: "card" }, el("h3", {}, title), content);

/** `options` are [value, label, group]. */
function picker(id, label, options, chosen, onPick) {
  const option = ([value, text]) => el("option", { value, selected: String(value) === String(chosen) }, text);
  const groups = unique(options.map(([, , group]) => group)).map((group) => {
    const own = options.filter(([, , name]) => name === group).map(option);
    return group ? el("optgroup", { label: group }, own) : own;
  });
  const select = el("select", { id, onchange: () => onPick(select.value) }, groups);
  return el("label", {}, el("span", {}, label), select);
}

/** A heading that starts with "#" marks a column of numbers. */
function table(headings, rows) {
  const kind = (column) => ({ class: headings[column].startsWith("#") && "number" });
  return el(
    "table",
    {},
    el("thead", {}, el("tr", {}, headings.map((text, i) => el("th", kind(i), text.replace(/^#/, ""))))),
    el("tbody", {}, rows.map((row) => el("tr", {}, row.map((cell, i) => el("td", kind(i), cell))))),
  );
}

const isMissing = (value) => value == null || Number.isNaN(value);
const WHOLE_NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const COMPACT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });

function figure(value) {
  if (isMissing(value)) return "–";
  const size = Math.abs(value);
  return (size >= 1e7 ? COMPACT : size >= 100 ? WHOLE_NUMBER : THREE_DIGITS).format(value + 0).replace("-", "−");
}

const signed = (value) => (value > 0 ? "+" : "") + figure(value);
const percent = (share) => (isMissing(share) ? "–" : `${figure(Math.round(1000 * share) / 10)} %`);
const words = (name) => name.replaceAll("_", " ");
