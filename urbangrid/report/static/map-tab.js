// The map: a city, an indicator and a year, or the change between two years.

class MapTab {
  constructor() {
    const map = (this.map = L.map("map", { zoomSnap: 0, wheelPxPerZoomLevel: 40, maxZoom: 21, center: [0, 0], zoom: 2 }));
    map.attributionControl.setPrefix("Leaflet");
    L.control.scale({ imperial: false, position: "bottomright" }).addTo(map);
    if (report.basemap) {
      L.tileLayer(report.basemap.url, { maxNativeZoom: 18, maxZoom: 21 }).addTo(map);
      byId("map").classList.add("over-basemap");
    }
    map.createPane("cells").style.zIndex = 300;
    this.cells = new CellLayer(map);
    this.boundary = L.layerGroup().addTo(map);
    this.selection = L.polygon([], { color: "#d1242f", weight: 3, fill: false, interactive: false }).addTo(map);
    map.on("click", (event) => choose({ cell: this.city?.ids[this.cellAt(event)] }));
    map.on("mousemove", (event) => this.hover(event));
    map.on("mouseout movestart click", () => (byId("hover").hidden = true));
  }

  async show() {
    const name = chosen("city", report.cities, richest(report.cities.filter((city) => !Object.hasOwn(report.unmapped, city))));
    const columns = columnsOf(name);
    const column = chosen("indicator", columns, columns.find((each) => !report.catalog[each].auxiliary) ?? columns[0]);
    const years = column ? yearsWith(name, column) : [];
    const year = chosen("year", years, years.at(-1));
    const since = chosen("since", years.filter((each) => each < year), null);
    fill(byId("controls"), mapControls(name, columns, column, years, year, since));
    fill(byId("figures"), column && cityFigures(name, column, year));

    const isNew = this.city?.name !== name;
    const unmapped = Object.hasOwn(report.unmapped, name) && report.unmapped[name];
    if (isNew) this.city = unmapped ? null : await loadCity(name);
    const { city } = this;
    this.layer = city && column && mapLayer(city, column, year, since);
    const problem = unmapped ? `${name} is not on the map: ${unmapped}.`
      : column ? this.layer.problem : `${name} has no values yet. The Coverage tab says why.`;
    fill(byId("notice"), problem).hidden = !problem;

    const cell = city && column ? city.ids.indexOf(state.cell) : -1;
    fill(byId("cell"), cell >= 0 && cellPanel(city, cell, column, year)).hidden = cell < 0;
    this.selection.setLatLngs(cell < 0 ? [] : city.shapes.rings(cell).map((ring) => ring.map((point) => this.map.unproject(point, 0))));
    this.credit(column ? [year, since].map((each) => recordOf(name, each, column)?.attribution) : []);

    // Nothing is painted while the view is being set.
    this.cells.shapes = null;
    this.map.invalidateSize({ animate: false });
    if (isNew) this.frame();
    // The panel that opens must not cover the cell that it describes.
    if (cell >= 0) this.map.panInside(this.selection.getBounds().getCenter(), { padding: [40, 40], animate: false });
    this.paint(problem);
  }

  frame() {
    this.boundary.clearLayers();
    if (!this.city) return;
    const { boundary, shapes } = this.city;
    const bounds = L.latLngBounds([shapes.extent.min, shapes.extent.max].map((point) => this.map.unproject(point, 0)));
    this.map.fitBounds(bounds, { padding: [32, 32], animate: false });
    if (!boundary.length) return;
    // What lies outside the boundary is veiled rather than cut off, as a value describes its whole cell.
    const around = L.rectangle(bounds.pad(100)).getLatLngs()[0];
    L.polygon([around, ...boundary], { stroke: false, className: "veil", interactive: false }).addTo(this.boundary);
    L.polyline(boundary, { color: "#1c2733", weight: 1.25, interactive: false }).addTo(this.boundary);
    this.selection.bringToFront();
  }

  paint(problem) {
    if (!this.city) this.cells.show(null);
    else if (problem) this.cells.show(this.city.shapes, new Int8Array(this.city.ids.length).fill(MISSING));
    else this.cells.show(this.city.shapes, this.layer.classes, this.layer.scale.classes.map(({ colour }) => colour));
    fill(byId("legend"), !problem && legend(this.layer)).hidden = Boolean(problem);
  }

  credit(attributions) {
    const text = unique([...attributions, report.basemap?.credit]).filter(Boolean).join("; ");
    // Leaflet takes a credit as HTML.
    this.map.attributionControl.removeAttribution(this.credited);
    this.map.attributionControl.addAttribution((this.credited = el("span", {}, text).innerHTML));
  }

  cellAt({ latlng }) {
    return this.city?.shapes.at(this.map.project(latlng, 0));
  }

  hover(event) {
    const cell = this.layer?.describe && !event.originalEvent.buttons ? this.cellAt(event) : undefined;
    const label = byId("hover");
    label.hidden = cell === undefined;
    if (label.hidden) return;
    fill(label, el("b", {}, this.layer.describe(cell)), this.city.ids[cell]);
    label.style.translate = `${event.containerPoint.x + 14}px ${event.containerPoint.y + 14}px`;
  }
}

/** The first map is of a real city if there is one with values, and of the one with the most of them. */
function richest(cities) {
  const worth = (city) => columnsOf(city).length * (isSynthetic(city) ? 1e-3 : 1);
  return cities.toSorted((a, b) => worth(b) - worth(a))[0] ?? report.cities[0];
}

function mapLayer(city, column, year, since) {
  const { dtype, unit } = report.catalog[column];
  const now = city.valuesOf(column, year);
  let [values, scale, describe] = [now, null, (cell) => valueText(column, now[cell])];
  if (since) {
    const [from, to] = [since, year].map((each) => recordOf(city.name, each, column).series);
    if (from !== to) return { problem: `${since} is from ${from} and ${year} from ${to}. Years of different series do not compare.` };
    const before = city.valuesOf(column, since);
    values = now.map((value, cell) => value - before[cell]);
    scale = dtype === "string" ? RECLASSED_SCALE : changeScale(values);
    describe = (cell) => `${valueText(column, before[cell])} → ${valueText(column, now[cell])}`;
  } else if (dtype === "string") {
    scale = LAND_USE_SCALE;
  } else {
    scale = quantileScale(yearsWith(city.name, column).map((each) => city.valuesOf(column, each)), dtype === "int64");
  }
  const classes = new Int8Array(values.length).map((_, cell) => (Number.isNaN(values[cell]) ? MISSING : scale.classOf(values[cell])));
  const title = `${titleOf(column)}, ${since ? `${since} to ` : ""}${year}`;
  return { title, unit: dtype === "string" ? "" : unit, synthetic: isSynthetic(city.name), scale, classes, describe };
}

function legend({ title, unit, synthetic, scale, classes }) {
  const counts = new Array(scale.classes.length + 1).fill(0);
  for (const index of classes) counts[index - MISSING]++;
  const entry = (swatch, label, index) =>
    el("li", {}, el("i", swatch), el("span", {}, label), el("small", {}, figure(counts[index - MISSING])));
  return [
    el("h3", {}, title, synthetic && badge("synthetic")),
    el("p", { class: "note" }, el("span", {}, unit), el("span", {}, "cells")),
    el(
      "ul",
      {},
      scale.classes.map(({ colour, label }, index) => entry({ style: `background:${colour}` }, label, index)).reverse(),
      entry({ class: "hatched" }, "no value", MISSING),
    ),
  ];
}

function mapControls(city, columns, column, years, year, since) {
  const options = (values) => values.map((value) => [value, value]);
  const earlier = options(years.filter((each) => each < year));
  const entry = report.catalog[column];
  return [
    picker("city", "City", report.cities.map((each) => [each, cityLabel(each)]), city, (value) => choose({ city: value, cell: null })),
    column && [
      picker("indicator", "Indicator", columns.map(indicatorOption), column, (value) => choose({ indicator: value })),
      el(
        "div",
        { class: "row" },
        picker("year", "Year", options(years), year, (value) => choose({ year: value })),
        earlier.length > 0 && picker("since", "Change since", [["", "–"], ...earlier], since, (value) => choose({ since: value })),
      ),
      note(entry.definition, entry.model_labelled && badge("model-labelled")),
    ],
  ];
}

function cityFigures(city, column, year) {
  const rows = report.summaries.filter((row) => row.city === city && row.indicator === column && !isMissing(row.value));
  const shown = rows.filter((row) => row.year === year);
  const first = rows.filter((row) => row.statistic === shown[0]?.statistic);
  return shown.length > 0 && [
    el("h3", {}, `The whole city, ${year}`),
    shown.map((row) =>
      el(
        "div",
        { class: "figure" },
        el("span", {}, report.statistics[row.statistic]),
        el("b", {}, summaryText(row)),
        el("small", {}, [changeText(row), caveats(row)].filter(Boolean).join("; ")),
      ),
    ),
    first.length > 1 && [
      el("h3", {}, `${report.statistics[first[0].statistic]}, by year`),
      lineChart([{ name: city, points: first }], { width: 270, height: 150 }),
    ],
  ];
}
