// The tabs, and drawing whichever is chosen.

const TABS = {
  map: ["Map"],
  cities: ["Cities", citiesTab],
  coverage: ["Coverage", coverageTab],
  leaderboard: ["Leaderboard", leaderboardTab],
  profiling: ["Profiling", profilingTab],
  sources: ["Sources", sourcesTab],
};
let mapTab;

async function draw() {
  const names = report.cities.length ? Object.keys(TABS) : ["profiling"];
  const name = chosen("tab", names);
  const focused = document.activeElement.id;
  const button = (each) =>
    el("button", { id: `to-${each}`, role: "tab", "aria-selected": String(each === name), onclick: () => choose({ tab: each }) }, TABS[each][0]);
  fill(byId("tabs"), names.map(button));
  byId("map-tab").hidden = name !== "map";
  byId("sheet").hidden = name === "map";
  if (name === "map") await (mapTab ??= new MapTab()).show();
  else fill(byId("sheet"), TABS[name][1]());
  // The controls were made anew, and the arrow keys should go on working in them.
  if (focused) byId(focused)?.focus();
}

let drawing = unpack("overview").then(({ about }) => {
  report = about;
  const years = unique(report.cities.flatMap(yearsOf)).sort();
  const count = report.cities.length;
  fill(byId("extent"), count > 0 && `${count} ${count > 1 ? "cities" : "city"}, ${unique([years[0], years.at(-1)]).join("–")}`);
});

/** Drawings wait for each other, as a city takes a moment to unpack. */
function show() {
  return (drawing = drawing.then(draw).catch(reportError));
}

show();
