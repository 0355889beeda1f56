// Small SVG charts.

const INK = "#1f5f8b";
const linear = ([low, high], [from, to]) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);

function ticks(low, high, count = 4) {
  const rough = (high - low || Math.abs(high) || 1) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, i) => (first + i) * step);
}

/** Gridlines and labels, and the functions that place a value. */
function axes(width, height, xTicks, yTicks, { right = 18, format = figure } = {}) {
  const [left, bottom] = [52, height - 24];
  const x = xTicks.length > 1 ? linear([xTicks[0], xTicks.at(-1)], [left + 12, width - right]) : () => width / 2;
  const y = linear([yTicks[0], yTicks.at(-1)], [bottom, 10]);
  const every = Math.ceil((xTicks.length * 40) / (width - left - right));
  const marks = [
    yTicks.map((tick) => [
      svg("line", { class: "rule", x1: left, x2: width - right + 10, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, format(tick)),
    ]),
    xTicks.map((tick, i) => i % every === 0 && svg("text", { x: x(tick), y: bottom + 18, "text-anchor": "middle" }, tick)),
  ];
  return { x, y, marks };
}

/** Lines of {year, value, series}. A line breaks where its source changes, as such years do not compare. */
function lineChart(lines, { width, height, format = figure }) {
  const all = lines.flatMap((line) => line.points).filter((point) => !isMissing(point.value));
  if (!all.length) return note("No value in any year.");
  const [years, values] = [all.map((point) => point.year), all.map((point) => point.value)];
  const span = Array.from({ length: Math.max(...years) - Math.min(...years) + 1 }, (_, i) => Math.min(...years) + i);
  const yTicks = ticks(Math.min(0, ...values), Math.max(0, ...values));
  const { x, y, marks } = axes(width, height, span, yTicks, { format: (tick) => (tick >= 1e5 ? COMPACT.format(tick) : format(tick)) });
  const drawn = lines.map(({ name, points, colour = INK }) =>
    points.map(({ year, value, series }, i) => {
      const last = points[i - 1];
      if (isMissing(value)) return null;
      return [
        last && !isMissing(last.value) && last.series === series &&
          svg("line", { x1: x(last.year), y1: y(last.value), x2: x(year), y2: y(value), stroke: colour, "stroke-width": 2 }),
        svg("circle", { cx: x(year), cy: y(value), r: 3.5, fill: colour }, svg("title", {}, `${name} ${year}: ${format(value)}`)),
      ];
    }),
  );
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img" }, marks, drawn);
}

function bar(value, [low, high], colour) {
  const x = linear([Math.min(low, 0), Math.max(high, 0)], [0, 160]);
  const shape = { x: Math.min(x(0), x(value)), width: Math.abs(x(value) - x(0)), height: 12, rx: 2, fill: colour };
  return svg("svg", { width: 160, height: 12 }, !isMissing(value) && svg("rect", shape));
}

/** A row's `name` with its interval, on a scale from `floor` to 1 with a mark at 0. */
function intervalMark(row, name, floor) {
  const x = (value) => linear([floor, 1], [5, 145])(Math.max(value, floor));
  const [value, low, high] = [row[name], row[`${name}_low`], row[`${name}_high`]];
  return svg(
    "svg",
    { width: 150, height: 16 },
    svg("line", { class: "rule", x1: 5, x2: 145, y1: 8, y2: 8 }),
    svg("line", { x1: x(0), x2: x(0), y1: 0, y2: 16, stroke: "#98a2ad" }),
    !isMissing(low) && svg("line", { x1: x(low), x2: x(high), y1: 8, y2: 8, stroke: INK, "stroke-width": 3, opacity: 0.4 }),
    !isMissing(value) && svg("circle", { cx: x(value), cy: 8, r: 3.5, stroke: INK, fill: value < floor ? "#fff" : INK }),
  );
}

function scatter(points) {
  const scale = [0, 2, 4, 6, 8, 10];
  const { x, y, marks } = axes(400, 370, scale, scale);
  const opacity = points.length > 200 ? 0.3 : 0.7;
  return svg(
    "svg",
    { class: "chart", viewBox: "0 0 400 390", role: "img" },
    marks,
    svg("line", { x1: x(0), y1: y(0), x2: x(10), y2: y(10), stroke: "#98a2ad", "stroke-dasharray": "4 4" }),
    points.map(([label, prediction]) => svg("circle", { cx: x(label), cy: y(prediction), r: 3, fill: INK, opacity })),
    svg("text", { x: x(5), y: 385, "text-anchor": "middle" }, "True score"),
    svg("text", { transform: `translate(16 ${y(5)}) rotate(-90)`, "text-anchor": "middle" }, "Predicted score"),
  );
}
