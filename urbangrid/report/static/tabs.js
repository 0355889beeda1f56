// The tabs that are tables and charts. Each function returns its tab's content.

const row = (...content) => el("div", { class: "row" }, content);
const nothingYet = (what, command) => card(`No ${what} yet`, note("Run ", el("code", {}, `urbangrid ${command}`), ", then make this report again."));
const optionsOf = (values, label = (value) => value) => values.map((value) => [value, label(value)]);
const withInterval = (found, name) => [
  figure(found[name]),
  !isMissing(found[`${name}_low`]) && el("small", {}, ` ${figure(found[`${name}_low`])} to ${figure(found[`${name}_high`])}`),
];

function citiesTab() {
  const valued = report.summaries.filter((found) => !isMissing(found.value));
  if (!valued.length) return nothingYet("figures", "build");
  const columns = Object.keys(report.catalog).filter((column) => valued.some((found) => found.indicator === column));
  const column = chosen("indicator", columns);
  const statistics = unique(valued.filter((found) => found.indicator === column).map((found) => found.statistic));
  const statistic = chosen("statistic", statistics);
  const rows = report.summaries.filter((found) => found.indicator === column && found.statistic === statistic);
  const years = unique(rows.map((found) => found.year)).sort();
  const year = chosen("compared", years, null);

  const cities = unique(rows.map((found) => found.city));
  const ofCity = (city) => rows.filter((found) => found.city === city);
  const shown = cities
    .map((city) => ofCity(city).findLast((found) => !year || found.year === year))
    .filter(Boolean)
    .sort((a, b) => (b.value ?? -Infinity) - (a.value ?? -Infinity));
  const colourOf = (city) => MUTED[shown.findIndex((found) => found.city === city)] ?? "#c3c9d0";
  const values = shown.map((found) => found.value ?? 0);
  const lines = cities.map((name) => ({ name, colour: colourOf(name), points: ofCity(name) }));
  const title = `${titleOf(column)}: ${report.statistics[statistic].replace(/^./, (letter) => letter.toLowerCase())}`;
  return [
    row(
      picker("compared-indicator", "Indicator", columns.map(indicatorOption), column, (value) => choose({ indicator: value })),
      picker("statistic", "Figure", optionsOf(statistics, (each) => report.statistics[each]), statistic, (value) => choose({ statistic: value })),
      picker("compared", "Year", [["", "Each city's latest"], ...optionsOf(years)], year, (value) => choose({ compared: value })),
    ),
    card(
      title,
      table(
        ["City", "Year", "#Value", "", "#Change", "Series", "Notes"],
        shown.map((found) => [
          el("button", { class: "link", onclick: () => choose({ tab: "map", city: found.city, indicator: column, year: String(found.year) }) }, cityLabel(found.city)),
          found.year,
          summaryText(found),
          bar(found.value, [Math.min(...values), Math.max(...values)], colourOf(found.city)),
          changeText(found),
          found.series,
          el("small", {}, caveats(found)),
        ]),
      ),
    ),
    years.length > 1 && card(
      isShare(rows[0]) ? "By year" : `By year (${rows[0].unit})`,
      lineChart(lines.reverse(), { width: 1040, height: 300, format: isShare(rows[0]) ? percent : figure }),
      note("The colours are those of the bars. A line breaks where its source's series changes."),
    ),
  ];
}

const STATUS_KINDS = {
  measured: ["●", "measured"],
  partial: ["◐", "part of the city or of the columns"],
  waiting: ["…", "missing for now"],
  failed: ["×", "its provider failed"],
  absent: ["·", "not covered, configured or requested"],
};

function statusKind(records) {
  const statuses = records.map((record) => record.status).filter((status) => status !== "not_requested");
  if (statuses.includes("failed")) return "failed";
  if (records.some(hasData)) return statuses.every((status) => status === "ok") ? "measured" : "partial";
  return statuses.every((status) => status === "not_covered" || status === "not_configured") ? "absent" : "waiting";
}

function coverageTab() {
  const columns = Object.keys(report.catalog);
  const sources = unique(columns.map((column) => report.catalog[column].source));
  const years = unique(report.cities.flatMap(yearsOf)).sort();
  const detail = el("p", { id: "reason", role: "status" }, "Point at a square for its reason.");
  const mark = (kind, attributes) => el("span", { class: `status ${kind}`, ...attributes }, STATUS_KINDS[kind][0]);
  const square = (city, source, year) => {
    const records = columns.filter((column) => report.catalog[column].source === source)
      .map((column) => recordOf(city, year, column)).filter(Boolean);
    if (!records.length) return null;
    const states = records.map(({ status, series, reason }) => [words(status), series, reason].filter(Boolean).join(", "));
    const text = `${city}, ${year}, ${source}: ${unique(states).join("; ")}`;
    const explain = () => fill(detail, text);
    return mark(statusKind(records), { "aria-label": text, tabindex: 0, onmouseenter: explain, onfocus: explain });
  };
  const matrix = (city) =>
    table(
      ["", ...years.map((year) => (years.length > 7 ? `’${String(year).slice(2)}` : String(year)))],
      sources.map((source) => [source, ...years.map((year) => square(city, source, year))]),
    );
  return [
    el("p", { class: "key" }, Object.entries(STATUS_KINDS).map(([kind, [, meaning]]) => el("span", {}, mark(kind), meaning))),
    el("div", { class: "matrices" }, report.cities.map((city) => card(cityLabel(city), matrix(city)))),
    detail,
  ];
}

const TASK_TITLES = { estimate: "Single-year estimation", forecast: "Forecasting", trend: "Trends" };

function leaderboardTab() {
  if (!report.leaderboard.length) return nothingYet("leaderboard", "benchmark");
  const tasks = unique(report.leaderboard.map((found) => found.task));
  const task = chosen("task", tasks);
  const rows = report.leaderboard.filter((found) => found.task === task);
  const contest = (found) => `${found.indicator} ${found.synthetic}`;
  const board = (name) => {
    const own = rows.filter((found) => contest(found) === name).sort((a, b) => (a.rank ?? 1e9) - (b.rank ?? 1e9));
    const [{ indicator, synthetic, chance, skill_against: naive }] = own;
    const metric = chance == null ? "rmse" : "accuracy";
    const unit = shortUnit(report.catalog[indicator]?.unit ?? "");
    const heading = metric === "rmse" ? `RMSE${unit && ` (${unit})`}` : `Accuracy (chance ${figure(chance)})`;
    return card(
      [titleOf(indicator), synthetic && badge("synthetic")],
      table(
        ["#Rank", "Model", `#${heading}`, `#Skill${naive ? ` over ${naive}` : ""}`, "", "#Tasks", "#Unanswered"],
        own.map((found) => [
          found.rank ?? "–",
          [found.model, found.baseline && el("small", {}, " baseline")],
          withInterval(found, metric),
          figure(found.skill),
          intervalMark(found, "skill", -1),
          figure(found.n),
          figure(found.unparsed + found.missing),
        ]),
      ),
    );
  };
  return [
    row(picker("task", "Task", optionsOf(tasks, (each) => TASK_TITLES[each]), task, (value) => choose({ task: value }))),
    note("Scores are on the test split, with 95 % intervals over spatial blocks. Skill is drawn from −1 to 1: 0 is the best naive baseline, and 1 is perfect."),
    unique(rows.map(contest)).map(board),
  ];
}

function profilingTab() {
  if (!report.profileScores.length) return nothingYet("profiling results", "profile");
  const study = (found) => `${titleOf(found.indicator)}, ${found.split} regions`;
  const studies = unique(report.profileScores.map(study));
  const name = chosen("study", studies);
  const rows = report.profileScores.filter((found) => study(found) === name);
  const method = chosen("method", rows.map((found) => found.method));
  const points = report.profilePoints.find((found) => study(found) === name && found.method === method)?.points ?? [];
  const synthetic = () => rows[0].synthetic && badge("synthetic");
  const scores = rows.map((found) => [
    el("button", { class: "link", "aria-pressed": String(found.method === method), onclick: () => choose({ method: found.method }) }, found.method),
    withInterval(found, "r2"),
    intervalMark(found, "r2", 0),
    figure(found.spearman),
    percent(found.coverage),
    figure(found.regions),
  ]);
  return [
    row(picker("study", "Target", optionsOf(studies), name, (value) => choose({ study: value }))),
    el(
      "div",
      { class: "beside" },
      card(
        ["Methods", synthetic()],
        table(["Method", "#R²", "", "#Spearman", "#Covers", "#Regions"], scores),
        note("R² has a 95 % interval over spatial blocks. Covers is the share of regions inside their 90 % prediction interval."),
      ),
      card([method, synthetic()], scatter(points), note(`${figure(points.length)} held-out regions. A score is a rank from 0 to 9.9.`)),
    ),
  ];
}

function sourcesTab() {
  const credits = report.credits.map((credit) => [
    [credit.series, credit.synthetic && badge("synthetic")],
    credit.attribution ?? "not stated",
    credit.licence ?? "not stated",
    el("small", {}, Object.keys(credit.columns).map(titleOf).join(", ")),
  ]);
  const dictionary = Object.entries(report.catalog).map(([column, entry]) => [
    el("code", {}, column),
    entry.unit,
    [entry.definition, entry.model_labelled && badge("model-labelled")],
  ]);
  return [
    card("Attribution", table(["Source", "Credit", "Licence", "Used for"], credits)),
    card("Dictionary", table(["Column", "Unit", "Definition"], dictionary)),
    note(`Made by urbangrid ${report.version}.`),
  ];
}
