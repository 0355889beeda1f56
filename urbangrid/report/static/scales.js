// From a value to a class and its colour. A scale is {classes: [{colour, label}], classOf}.
// The colours are viridis, ColorBrewer's PuOr and Paul Tol's muted set, which colour-blind readers can tell apart.

const VIRIDIS = ["#fde725", "#a0da39", "#4ac16d", "#1fa187", "#277f8e", "#365c8d", "#46327e", "#440154"];
const FALLS = ["#d8daeb", "#998ec3", "#542788"];
const RISES = ["#fee0b6", "#f1a340", "#b35806"];
const NO_CHANGE = "#fafafa";
const ZERO = "#fffbd9";
const MUTED = ["#332288", "#cc6677", "#44aa99", "#ddcc77", "#88ccee", "#882255", "#117733", "#999933", "#aa4499"];
// By the first digits of the Urban Atlas code.
const LAND_USES = [
  [/^11/, "Residential", "#cc6677"],
  [/^121/, "Industrial, commercial and public", "#882255"],
  [/^12/, "Transport", "#332288"],
  [/^13/, "Extraction, construction and unused", "#aa4499"],
  [/^14/, "Parks and leisure", "#44aa99"],
  [/^2/, "Farmland", "#ddcc77"],
  [/^3[01]/, "Forests", "#117733"],
  [/^3/, "Open natural land", "#999933"],
  [/^[45]/, "Wetlands and water", "#88ccee"],
];
const MOST_SAMPLES = 100_000;

function sortedSample(arrays, keep) {
  const stride = Math.ceil((arrays.length * arrays[0].length) / MOST_SAMPLES);
  const sample = [];
  for (const values of arrays) {
    let seen = 0;
    for (const value of values) if (keep(value) && seen++ % stride === 0) sample.push(value);
  }
  return Float32Array.from(sample).sort();
}

/** Rounded quantiles above the least value, at the precision of the data so that a value on a break is above it. */
function breaksOf(sorted, count, round = (value) => value) {
  const quantiles = Array.from({ length: count - 1 }, (_, i) => sorted[Math.floor(((i + 1) * sorted.length) / count)]);
  const rounded = (digits) =>
    unique(quantiles.map((value) => Math.fround(round(Number(value.toPrecision(digits))))))
      .filter((value) => value > sorted[0] && value <= sorted.at(-1));
  if (!sorted.length) return [];
  return rounded(2).length < rounded(3).length - 1 ? rounded(3) : rounded(2);
}

function classAmong(breaks, value) {
  let index = 0;
  while (index < breaks.length && value >= breaks[index]) index++;
  return index;
}

function rangeLabels(breaks, least, format = figure) {
  if (!breaks.length) return [`${format(least)} or more`];
  const between = breaks.slice(1).map((high, i) => `${format(breaks[i])} to ${format(high)}`);
  return [`under ${format(breaks[0])}`, ...between, `${format(breaks.at(-1))} or more`];
}

/** One scale for all of a city's years, so that a colour means the same in each. */
function quantileScale(years, isCount) {
  const signedValues = years.some((values) => values.some((value) => value < 0));
  const zeroApart = !signedValues && years.some((values) => values.includes(0));
  const sorted = sortedSample(years, (value) => !Number.isNaN(value) && !(zeroApart && value === 0));
  const breaks = breaksOf(sorted, 7, isCount ? Math.ceil : undefined);
  const colour = (i) => VIRIDIS[Math.round((i / (breaks.length || 1)) * (VIRIDIS.length - 1))];
  const classes = sorted.length ? rangeLabels(breaks, sorted[0]).map((label, i) => ({ label, colour: colour(i) })) : [];
  if (!zeroApart) return { classes, classOf: (value) => classAmong(breaks, value) };
  return {
    classes: [{ label: "0", colour: ZERO }, ...classes],
    classOf: (value) => (value === 0 ? 0 : 1 + classAmong(breaks, value)),
  };
}

function changeScale(changes) {
  const sizes = sortedSample([changes.map(Math.abs)], (size) => size > 0);
  const breaks = breaksOf(sizes, 3);
  const side = (verb, colours) =>
    (sizes.length ? rangeLabels(breaks, sizes[0]) : []).map((label, i) => ({
      label: `${verb} ${label}`,
      colour: colours[i + colours.length - breaks.length - 1],
    }));
  const falls = side("down", FALLS).reverse();
  return {
    classes: [...falls, { label: "no change", colour: NO_CHANGE }, ...side("up", RISES)],
    classOf: (value) => falls.length + Math.sign(value) * (1 + classAmong(breaks, Math.abs(value))),
  };
}

const LAND_USE_SCALE = {
  classes: LAND_USES.map(([, label, colour]) => ({ label, colour })),
  classOf: (code) => LAND_USES.findIndex(([digits]) => digits.test(code)),
};

const RECLASSED_SCALE = {
  classes: [{ label: "same class", colour: NO_CHANGE }, { label: "another class", colour: RISES[2] }],
  classOf: (change) => Number(change !== 0),
};
