// Shows the values under the cursor of one panel, for a mouse, a finger or the arrow keys.
const SNAP_PIXELS = 10;
const SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹";

// Between positions along an axis and its values.
function valueAt({ span }, { ends: [low, high], log }, position) {
  const scaled = low + ((high - low) * position) / span;
  return log ? 10 ** scaled : scaled;
}
const positionOf = ({ span }, { ends: [low, high], log }, value) => (span * ((log ? Math.log10(value) : value) - low)) / (high - low);

// `count` times ten to the `power`, with no zero that only fills a place.
function digits(count, power) {
  const figures = String(Math.abs(count));
  const exponent = power + figures.length - 1;
  const sign = count < 0 ? "−" : "";
  if (power <= 0 && (exponent >= -4 || power >= -6))
    return sign + Math.abs(count * 10 ** power).toLocaleString("en", { minimumFractionDigits: -power, maximumFractionDigits: -power });
  const raised = String(exponent).replace("-", "⁻").replace(/\d/g, (digit) => SUPERSCRIPTS[digit]);
  return `${sign}${figures[0]}${figures[1] ? "." : ""}${figures.slice(1)} × 10${raised}`;
}

const inFull = (value) =>
  (value && Math.abs(value) < 1e-4 ? value.toExponential() : value.toLocaleString("en", { maximumFractionDigits: 12 })).replaceAll("-", "−");

// A value known to lie between two positions: the digits to which all between them round, or else
// the range.
function between(data, axis, from, to) {
  if (Math.max(-from, to) >= 20 * data.span) return "off the scale";
  const [low, high] = [from, to].map((position) => valueAt(data, axis, position)).sort((a, b) => a - b);
  const rounded = (power) => [low, high].map((value) => Math.round(value / 10 ** power) + 0);
  let finest = Math.ceil(Math.log10(high - low));
  if (axis.log) finest = Math.min(finest, Math.floor(Math.log10(low)) - 1); // one digit says too little
  for (const power of [finest, finest + 1]) {
    const [a, b] = rounded(power);
    if (a === b && (power === finest || Math.abs(a) >= 10)) return digits(a, power);
  }
  return rounded(finest).map((count) => digits(count, finest)).join(" to ");
}

// The value that the author gave for a stored position along x (0) or y (1), if only one fits.
function given(data, panel, k, position) {
  const axis = data.axes[k ? panel.y : panel.x];
  const fitting = (data.values?.[panel.exact[k]] ?? []).filter((value) => Math.abs(positionOf(data, axis, value) - position) <= 0.5001);
  return fitting.length === 1 ? fitting[0] : undefined;
}

function coordinate(data, panel, k, position) {
  const value = given(data, panel, k, position);
  return value === undefined ? between(data, data.axes[k ? panel.y : panel.x], position - 0.5, position + 0.5) : inFull(value);
}

// The value with the fewest digits within `reach` of a position.
function roundest(data, axis, position, reach) {
  const value = valueAt(data, axis, position);
  for (let power = Math.ceil(Math.log10(Math.abs(value) || 1)) + 1; ; power--) {
    const round = +(Math.round(value / 10 ** power) * 10 ** power).toPrecision(12) + 0;
    if (Math.abs(positionOf(data, axis, round) - position) <= reach) return round;
  }
}

const nearest = (values, target) =>
  values.reduce((best, v, i) => (Math.abs(v - target) < Math.abs(values[best] - target) ? i : best), 0);

// The positions along x and along y at which the panel has data.
function stops(data, panel) {
  const inside = (values) => [...new Set(values)].filter((v) => v >= 0 && v <= data.span).sort((a, b) => a - b);
  if (panel.maps.length) return panel.maps[0].centres.map((number) => inside(unpack(data, number)));
  return [inside(panel.lines.flatMap((line) => unpack(data, line.x))), []];
}

// The heights that the curve may have at x, under the segment from point i. A curve that bends one
// way lies between the segment and its neighbours' extensions; the parabolas cover a change of bend.
function heightsNear(points, i, x) {
  const [before, [x0, y0], [x1, y1], after] = [-1, 0, 1, 2].map((k) => points[i + k]);
  if (x0 === x1) return [y0, y1];
  const at = clamp(x, Math.min(x0, x1), Math.max(x0, x1));
  const slope = (p, q) => (q[1] - p[1]) / (q[0] - p[0]);
  const own = slope([x0, y0], [x1, y1]);
  const sides = [
    before && [(slope(before, [x0, y0]) - own) * (at - x0), (x1 - at) / (x1 - before[0])],
    after && [(own - slope([x1, y1], after)) * (x1 - at), (at - x0) / (after[0] - x0)],
  ].filter((side) => side?.every(Number.isFinite));
  const least = Math.min(...sides.map(([gap]) => Math.abs(gap)));
  return [0, ...sides.flatMap(([gap, part]) => [Math.sign(gap) * least, gap * part])].map((gap) => y0 + own * (at - x0) + gap);
}

// The lowest and highest position that a line may have at x. Stored positions are rounded to whole
// numbers. Of several branches, the one nearest to y is read.
function heightAt(data, line, x, y, stop) {
  const points = positions(data, line.x, line.y);
  const dots = points.filter((p) => p?.[0] === stop).map((p) => p[1]);
  let heights = [];
  if (line.discrete) heights = dots.length ? [dots[nearest(dots, y)]] : [];
  else {
    const near = points.flatMap((p, i) =>
      p && points[i + 1] && Math.abs(2 * x - p[0] - points[i + 1][0]) <= Math.abs(p[0] - points[i + 1][0]) + 1.001 ? i : []);
    const best = near[nearest(near.map((i) => heightsNear(points, i, x)[0]), y)];
    heights = near.filter((i) => Math.abs(i - best) <= 3).flatMap((i) => [x - 0.5, x + 0.5].flatMap((at) => heightsNear(points, i, at)));
  }
  return heights.length ? [Math.min(...heights) - 0.5, Math.max(...heights) + 0.5] : null;
}

// A line with no label belongs to the one of its colour, or else stands for the axis.
function labelOf(line, panel, box) {
  const kin = panel.lines.find((other) => other.label && other.color === line.color);
  return line.label || (kin ? kin.label + (kin.style === line.style ? "" : ` (${line.style})`) : box.yAxis.label);
}

// What to print at the cursor, as rows of [HTML label, value], and what to draw there. Away from
// the given points, curves are read at a round x, so that the x which is printed is exact.
function readCurves(data, panel, box, [place, y]) {
  const onDot = panel.lines.some((line) => line.discrete && unpack(data, line.x).includes(place));
  const reach = Number.isInteger(place) ? 0.5 : data.span / box.w / 2;
  const value = given(data, panel, 0, place) ?? (onDot ? undefined : roundest(data, box.xAxis, place, reach));
  const x = value === undefined ? place : positionOf(data, box.xAxis, value);
  const rows = [[withMath(box.xAxis.label), value === undefined ? coordinate(data, panel, 0, place) : inFull(value)]];
  let drawing = stroke(`M${box.X(x)} 0V${box.h}`, "#22262b", 0.7);
  for (const line of panel.lines) {
    const range = heightAt(data, line, x, y, place);
    rows.push([lineSwatch(line) + withMath(labelOf(line, panel, box)), range && between(data, box.yAxis, ...range)]);
    if (range)
      drawing += `<circle cx="${box.X(x)}" cy="${clamp(box.Y((range[0] + range[1]) / 2), 0, box.h)}" r="4"
        fill="#fff" stroke="${line.color}" stroke-width="2"/>`;
  }
  return { rows, drawing };
}

function readMap(data, panel, box, cursor) {
  const map = panel.maps[0];
  const [xs, ys] = map.centres.map((number) => unpack(data, number));
  const [i, j] = [nearest(xs, cursor[0]), nearest(ys, cursor[1])];
  const [z, hatched] = [map.z, map.hatch].map((number) => unpack(data, number)[j * xs.length + i]);
  const value = Math.abs(z) === data.gap - 1 ? "off the scale" : digits(z, -map.decimals);
  const rows = [
    [withMath(box.xAxis.label), coordinate(data, panel, 0, xs[i])],
    [withMath(box.yAxis.label), coordinate(data, panel, 1, ys[j])],
    [withMath(map.label), z === data.gap ? "none" : value],
    ...[z < 0, z > 0 && z !== data.gap, hatched].map((holds, k) =>
      [withMath(map.key[k]), holds && map.key[k] ? " " : null]),
  ];
  const ring = (color, width) =>
    `<circle cx="${box.X(xs[i])}" cy="${box.Y(ys[j])}" r="5" fill="none" stroke="${color}" stroke-width="${width}"/>`;
  return { rows, drawing: ring("#fff", 4) + ring("#111", 1.5) };
}

// Makes `area` answer the reader. Returns the function to call whenever a panel is drawn in it.
function attachReadout(data, area) {
  const table = area.parentElement.querySelector(".explorer-readout");
  let panel, box, cursor;

  function show(place) {
    cursor = place;
    table.hidden = !cursor;
    const layer = area.querySelector(".explorer-cursor");
    if (!cursor) return layer.replaceChildren();
    const { rows, drawing } = (panel.maps.length ? readMap : readCurves)(data, panel, box, cursor);
    layer.innerHTML = drawing;
    write(table, rows.map(([label]) => `<div><span>${label}</span><b></b></div>`).join(""));
    rows.forEach(([, value], i) => {
      table.children[i].hidden = !value;
      table.children[i].lastChild.textContent = value;
    });
    table.classList.toggle("on-the-left", cursor[0] > data.span / 2);
    table.classList.toggle("low", cursor[1] > data.span / 2 && panel.maps.length > 0);
  }

  function point(event) {
    const svg = area.querySelector("svg").getBoundingClientRect();
    const x = ((event.clientX - svg.left - box.left) / box.w) * data.span;
    const y = (1 - (event.clientY - svg.top - box.top) / box.h) * data.span;
    // The cursor jumps to dots and to given points.
    const dots = panel.lines.filter((line) => line.discrete).flatMap((line) => unpack(data, line.x));
    const xs = stops(data, panel)[0].filter((stop) => dots.includes(stop) || given(data, panel, 0, stop) !== undefined);
    const stop = xs[nearest(xs, x)];
    const snaps = Math.abs(box.X(stop - x)) < SNAP_PIXELS || panel.lines.every((line) => line.discrete);
    show([snaps && xs.length ? stop : x, y].map((v) => clamp(v, 0, data.span)));
  }

  function press(event) {
    if (event.key === "Escape") return show(null);
    const moves = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowDown: [1, -1], ArrowUp: [1, 1], Home: [0, -1e9], End: [0, 1e9] };
    const [axis, step] = moves[event.key] ?? [];
    const along = stops(data, panel)[axis];
    if (!along?.length || event.altKey || event.metaKey) return;
    event.preventDefault();
    const place = [...(cursor ?? [data.span / 2, data.span / 2])];
    place[axis] = along[clamp(nearest(along, place[axis]) + step * (event.shiftKey ? 10 : 1), 0, along.length - 1)];
    show(place);
  }

  area.addEventListener("pointermove", point);
  area.addEventListener("pointerdown", point);
  area.addEventListener("keydown", press);
  // What a finger chose stays until the next tap elsewhere.
  area.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && show(null));
  area.addEventListener("pointercancel", () => show(null));
  area.addEventListener("blur", () => show(null));
  area.addEventListener("focus", () => {
    const middle = (values) => values[nearest(values, data.span / 2)] ?? data.span / 2;
    if (!cursor) show(stops(data, panel).map(middle));
  });
  return (newPanel, newBox) => {
    [panel, box] = [newPanel, newBox];
    show(cursor);
  };
}
