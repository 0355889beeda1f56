// The data that `page.py` embeds, and the reader's choices, which live in the address so that it can be shared.

let report;
const state = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function choose(changes) {
  Object.assign(state, changes);
  const chosen = Object.entries(state).filter(([, value]) => value != null && value !== "");
  history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
  return show();
}

/** The reader's choice for `key` if it is one of `valid`, else `fallback`. */
const chosen = (key, valid, fallback = valid[0]) => valid.find((value) => String(value) === state[key]) ?? fallback;

async function unpack(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  const buffer = await new Response(stream).arrayBuffer();
  const length = new DataView(buffer).getUint32(0, true);
  const about = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)));
  return { about, array: (Kind, [start, size]) => new Kind(buffer, 4 + length + 4 * start, size) };
}

async function loadCity(name) {
  const { about, array } = await unpack(`city-${report.cities.indexOf(name)}`);
  const { rings, points, steps } = about.shapes;
  return {
    ...about,
    name,
    shapes: new Shapes(array(Int32Array, rings), array(Int32Array, points), array(Int32Array, steps)),
    area: array(Float32Array, about.area),
    inside: array(Float32Array, about.inside),
    valuesOf: (column, year) => array(Float32Array, about.values[column][year]),
  };
}

const hasData = (record) => record?.status === "ok" || record?.status === "partial";
const recordOf = (city, year, column) => report.records[report.provenance[city][year]?.[column]];
const yearsOf = (city) => Object.keys(report.provenance[city]).map(Number);
const yearsWith = (city, column) => yearsOf(city).filter((year) => hasData(recordOf(city, year, column)));
const columnsOf = (city) => Object.keys(report.catalog).filter((column) => yearsWith(city, column).length);
const titleOf = (column) => report.catalog[column]?.title ?? column;
const indicatorOption = (column) => [column, titleOf(column), report.catalog[column].domain];

const isSynthetic = (city) =>
  Object.values(report.provenance[city]).some((year) => Object.values(year).some((i) => report.records[i].synthetic));
const cityLabel = (city) => city + (isSynthetic(city) && !city.includes("synthetic") ? " (synthetic)" : "");

function valueText(column, value) {
  if (isMissing(value)) return "no value";
  const { dtype, unit } = report.catalog[column];
  return dtype === "string" ? (report.classes[value] ?? String(value)) : `${figure(value)} ${shortUnit(unit)}`;
}

/** "index, 0-1" describes a scale, and reads badly after a number. */
const shortUnit = (unit) => (unit.includes(",") ? "" : unit);

const isShare = (row) => row.statistic.startsWith("share");
const summaryText = (row, value = row.value) =>
  isShare(row) ? percent(value) : `${figure(value)} ${isMissing(value) ? "" : shortUnit(row.unit)}`;

function changeText(row) {
  if (isMissing(row.change)) return "";
  const amount = isShare(row) ? `${signed(Math.round(1000 * row.change) / 10)} points` : signed(row.change);
  return `${amount} since ${row.since}`;
}

function caveats(row) {
  return [
    row.reason,
    row.basis !== "clipped" && "edge cells are counted whole",
    row.population_year && row.population_year !== row.year && `population of ${row.population_year}`,
    !row.reason && row.coverage < 0.95 && `${percent(row.coverage)} covered`,
    row.provisional && "provisional",
  ].filter(Boolean).join("; ");
}
