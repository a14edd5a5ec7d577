// Draws an explorer from the grid that web_view.py packed into its data-grid attribute.
async function startExplorer(root) {
  if (root.dataset.started) return;
  root.dataset.started = "true";
  const bytes = Uint8Array.from(atob(root.dataset.grid), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const data = await new Response(stream).json();
  const array = (number) => {
    let sum = 0;
    return data.arrays[number].map((step) => (sum += step));
  };

  const DASHES = { dashed: "7 4", dotted: "1.5 3.5" };
  const GUIDE_DASHES = ["5 4", "1.5 3", "7 3 1.5 3"];
  const STAR = "m0-9 2.4 6.1 6.2 .1-4.9 4.2 1.6 5.9-5.3-3.5-5.3 3.5 1.6-5.9-4.9-4.2 6.2-.1z";
  const escape = (text) => text.replace(/[&<>"]/g, (c) => `&#${c.charCodeAt(0)};`);
  const withMath = (text) =>
    escape(text).replace(/\$([^$]+)\$/g, '<span class="math">\\($1\\)</span>');
  const stroke = (d, color, width, dashes = "none") =>
    `<path d="${d}" fill="none" stroke="${color}" stroke-width="${width}"
      stroke-dasharray="${dashes}" stroke-linejoin="round"/>`;
  const join = (points) =>
    points.map((p, i) => (p ? `${points[i - 1] ? "L" : "M"}${p[0]} ${p[1]}` : "")).join("");

  // One line of a panel or of its legend, from points in pixels (null is a gap).
  function mark({ style, color }, points, barWidth, base) {
    const each = (shape) => points.map((p) => (p ? shape(...p) : "")).join("");
    if (style === "dots")
      return each((x, y) => `<circle cx="${x}" cy="${y}" r="3.8" fill="${color}" stroke="#fff"/>`);
    if (style === "star")
      return each((x, y) => `<path d="M${x} ${y}${STAR}" fill="${color}" stroke="#222"/>`);
    if (style === "bars")
      return `<g opacity=".45">${stroke(each((x, y) => `M${x} ${base}V${y}`), color, barWidth)}</g>`;
    return stroke(join(points), color, 2.2, DASHES[style]);
  }

  function heatMap(map, X, Y, points) {
    const [xs, ys] = [array(map.x).map(X), array(map.y).map(Y)];
    const [shade, hatch] = [array(map.shade), array(map.hatch)];
    const cells = data.shades.map(() => "");
    let hatched = "";
    shade.forEach((level, k) => {
      const [i, j] = [k % (xs.length - 1), Math.floor(k / (xs.length - 1))];
      const cell = `M${xs[i]} ${ys[j]}H${xs[i + 1]}V${ys[j + 1]}H${xs[i]}z`;
      if (level !== data.gap) cells[level] += cell;
      if (hatch[k]) hatched += cell;
    });
    const fill = (d, paint) => d && `<path d="${d}" fill="${paint}" shape-rendering="crispEdges"/>`;
    return `<pattern id="explorer-hatch" width="6" height="6" patternUnits="userSpaceOnUse"
        patternTransform="rotate(45)">${stroke("M3 0V6", "#222", 0.7)}</pattern>
      ${cells.map((d, level) => fill(d, data.shades[level])).join("")}
      ${fill(hatched, "url(#explorer-hatch)")}
      ${map.contours.map(([x, y]) => stroke(join(points(x, y)), "#000", 1.6)).join("")}`;
  }

  function plot(panel, width) {
    const left = 12 + 6.5 * Math.max(3, ...panel.y.ticks.map(([, label]) => label.length));
    const [w, h] = [width - left - 14, Math.round(Math.min(290, Math.max(210, 0.7 * width)))];
    const X = (x) => +((x / data.span) * w).toFixed(1);
    const Y = (y) => +(h - (y / data.span) * h).toFixed(1);
    const points = (xNumber, yNumber) => {
      const ys = array(yNumber);
      return array(xNumber).map((x, i) => ([x, ys[i]].includes(data.gap) ? null : [X(x), Y(ys[i])]));
    };
    let inside = panel.x.ticks.map(([x]) => stroke(`M${X(x)} 0V${h}`, "#e8eaed", 1)).join("");
    inside += panel.y.ticks.map(([y]) => stroke(`M0 ${Y(y)}H${w}`, "#e8eaed", 1)).join("");
    for (const map of panel.maps) inside += heatMap(map, X, Y, points);
    panel.guides.forEach((guide, i) => {
      const d = "x" in guide ? `M${X(guide.x)} 0V${h}` : `M0 ${Y(guide.y)}H${w}`;
      inside += stroke(d, "#555b63", 1.1, GUIDE_DASHES[i % 3]);
    });
    for (const line of panel.lines) {
      inside += mark(line, points(line.x, line.y), X(line.width), Y(line.base));
      if (!("low" in line)) continue;
      const [low, high] = [points(line.x, line.low), points(line.x, line.high)];
      inside += stroke(low.map((p, i) => join([p, high[i]])).join(""), line.color, 1.3);
    }
    const tick = (x, y, anchor, label) =>
      `<text x="${x}" y="${y}" text-anchor="${anchor}">${label}</text>`;
    // Where labels would collide, keep every second one.
    const crowded = panel.x.ticks.some(([x, label], i, all) =>
      i && Math.abs(X(x - all[i - 1][0])) < 3.5 * (label.length + all[i - 1][1].length) + 3);
    const name = escape(`${panel.y.label} against ${panel.x.label}`.replace(/[$\\]/g, ""));
    return `<svg width="${width}" height="${h + 28}" role="img" aria-label="${name}">
      <g transform="translate(${left} 8)"><svg width="${w}" height="${h}">${inside}</svg>
      ${stroke(`M0 0V${h}H${w}`, "#555b63", 1)}
      ${panel.x.ticks.map(([x, label], i) => (crowded && i % 2 ? "" : tick(X(x), h + 16, "middle", label))).join("")}
      ${panel.y.ticks.map(([y, label]) => tick(-6, Y(y) + 4, "end", label)).join("")}</g></svg>`;
  }

  function legend(panel) {
    const entry = (sample, label) =>
      label && `<span><svg width="26" height="18">${sample}</svg>${withMath(label)}</span>`;
    const sample = (line) =>
      mark(line, line.style in DASHES || line.style === "solid" ? [[0, 9], [26, 9]]
        : [[13, line.style === "bars" ? 3 : 9]], 14, 15);
    return [
      ...panel.maps.map((map) => `<span>${withMath(map.label)}:&ensp;−${map.limit}
        <i style="background:linear-gradient(90deg,${data.shades})"></i>${map.limit}</span>`),
      ...panel.lines.map((line) => entry(sample(line), line.label)),
      ...panel.guides.map((guide, i) =>
        entry(stroke("M0 9H26", "#555b63", 1.1, GUIDE_DASHES[i % 3]), guide.label)),
    ].join("");
  }

  // Replace a label only when it changes, since its maths has to be typeset again.
  function write(element, html) {
    if (element.written === html) return;
    element.innerHTML = element.written = html;
    if (html.includes('class="math"')) window.MathJax?.typeset?.([element]);
  }

  function draw() {
    let index = 0;
    data.controls.forEach((control, i) => {
      const name = control.names[inputs[i].value];
      index = index * control.names.length + Number(inputs[i].value);
      if (!control.slider) return;
      inputs[i].nextElementSibling.textContent = name;
      inputs[i].setAttribute("aria-valuetext", name);
    });
    const frame = data.frames[index];
    const refused = typeof frame === "string";
    write(message, refused ? withMath(frame) : "");
    picture.style.visibility = refused ? "hidden" : "";
    if (refused) return;
    while (picture.children.length > frame.length) picture.lastChild.remove();
    while (picture.children.length < frame.length)
      picture.insertAdjacentHTML("beforeend", `<div class="explorer-panel">${
        ["title", "ylabel", "plot", "xlabel", "legend"]
          .map((part) => `<div class="explorer-${part}"><div></div></div>`).join("")}</div>`);
    frame.forEach((panel, i) => {
      const [title, ylabel, area, xlabel, key] = [...picture.children[i].children].map((c) => c.firstChild);
      write(title, withMath(panel.title));
      write(ylabel, withMath(panel.y.label));
      write(xlabel, withMath(panel.x.label));
      write(key, legend(panel));
      area.innerHTML = plot(panel, area.clientWidth || 320); // no width while folded away
    });
  }

  const control = ({ label, names, start, slider }) => `<label><span>${withMath(label)}</span>${
    slider
      ? `<input type="range" min="0" max="${names.length - 1}" value="${start}"><output></output>`
      : `<select>${names.map((name, i) =>
          `<option value="${i}" ${i === start ? "selected" : ""}>${escape(name)}</option>`).join("")}</select>`
  }</label>`;
  if (document.readyState !== "complete") await new Promise((go) => addEventListener("load", go));
  await window.MathJax?.startup?.promise;
  write(root, `<div class="explorer-controls">${data.controls.map(control).join("")}</div>
    <div class="explorer-stage"><div class="explorer-picture"></div>
    <div class="explorer-message" role="status"></div></div>`);
  const inputs = root.querySelectorAll("input, select");
  const [picture, message] = root.querySelector(".explorer-stage").children;
  root.addEventListener("input", draw);
  // The theme turns the page on the arrow keys, which here belong to the controls.
  root.addEventListener("keydown", (event) => event.key.startsWith("Arrow") && event.stopPropagation());
  draw();
  let width = root.clientWidth;
  new ResizeObserver(() => {
    if (width !== root.clientWidth) requestAnimationFrame(draw);
    width = root.clientWidth;
  }).observe(root);
  root.dataset.ready = "true";
}
