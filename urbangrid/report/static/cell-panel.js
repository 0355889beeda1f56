// What a click on a cell shows: its time series, images, other values and provenance.

function cellPanel(city, cell, column, year) {
  const valueIn = (name, when) => (hasData(recordOf(city.name, when, name)) ? city.valuesOf(name, when)[cell] : NaN);
  const points = yearsWith(city.name, column).map((when) => ({
    year: when,
    value: valueIn(column, when),
    series: recordOf(city.name, when, column).series,
  }));
  const history = report.catalog[column].dtype === "string"
    ? table(["Year", "Class"], points.map((point) => [point.year, valueText(column, point.value)]))
    : points.length > 1 && lineChart([{ name: titleOf(column), points }], { width: 320, height: 140 });
  const others = columnsOf(city.name)
    .filter((name) => name !== column && hasData(recordOf(city.name, year, name)))
    .map((name) => [
      el("button", { class: "link", onclick: () => choose({ indicator: name }) }, titleOf(name)),
      valueText(name, valueIn(name, year)),
    ]);
  return [
    el("button", { class: "close", "aria-label": "Close", onclick: () => choose({ cell: null }) }, "×"),
    el("h2", {}, city.ids[cell]),
    note(`${figure(city.area[cell])} km², ${percent(city.inside[cell])} inside the boundary`),
    el("h3", {}, `${titleOf(column)}, ${year}`),
    el("p", { class: "headline" }, valueText(column, valueIn(column, year))),
    history,
    imageStrip(city.images[cell] ?? [], year),
    el("h3", {}, "Provenance"),
    provenanceList(recordOf(city.name, year, column)),
    others.length > 0 && [el("h3", {}, `Also in ${year}`), el("div", { class: "bare" }, table(["", "#"], others))],
  ];
}

function imageStrip(images, shownYear) {
  const picture = ([year, kind, path, credit, synthetic]) => {
    const src = `../${path.split("/").map(encodeURIComponent).join("/")}`;
    return el(
      "figure",
      { title: credit },
      el("a", { href: src, target: "_blank" }, el("img", { src, alt: "Not beside this page", loading: "lazy" })),
      el("figcaption", {}, `${year} ${kind}${synthetic ? " (synthetic)" : ""}`),
    );
  };
  const nearestFirst = images.toSorted((a, b) => Math.abs(a[0] - shownYear) - Math.abs(b[0] - shownYear));
  return images.length > 0 && [
    el("h3", {}, "Images"),
    el("div", { class: "images" }, nearestFirst.map(picture)),
    note(unique(images.map(([, , , credit]) => credit)).filter(Boolean).join("; ")),
  ];
}

function provenanceList(record) {
  const facts = {
    Status: [words(record.status), record.provisional && "provisional", record.synthetic && "synthetic"].filter(Boolean).join(", "),
    Note: record.reason,
    Series: record.series,
    "Data of": record.data_date,
    Source: record.uri,
    "SHA-256": record.sha256 && el("span", { title: record.sha256 }, `${record.sha256.slice(0, 16)}…`),
    Licence: record.licence,
    Credit: record.attribution,
  };
  return el("dl", {}, Object.entries(facts).map(([name, value]) => value && [el("dt", {}, name), el("dd", {}, value)]));
}
