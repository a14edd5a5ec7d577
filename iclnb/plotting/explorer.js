// Gives each explorer on the page its controls, and keeps their settings in the page's address.
const PANEL = `<div class="explorer-panel">
  <div class="explorer-title"></div><div class="explorer-ylabel"><div></div></div>
  <div class="explorer-area" tabindex="0" role="application" aria-label="Plot. The arrow keys read its values.">
    <div class="explorer-plot"></div></div>
  <div class="explorer-xlabel"></div><div class="explorer-readout" role="status" hidden></div>
  <div class="explorer-legend"></div></div>`;
const FOOTER = `<div class="explorer-footer">
  <span>Point, tap or use the arrow keys to read values.</span>
  <span class="explorer-note">▲ marks where a curve leaves the axes.</span>
  <span class="explorer-actions"><a>Link to this setting</a><button type="button">Reset</button></span></div>`;

const controlHtml = ({ label, names, start, slider }) => `<label><span>${withMath(label)}</span>${
  slider
    ? `<input type="range" min="0" max="${names.length - 1}" value="${start}" autocomplete="off"><output></output>`
    : `<select autocomplete="off">${names.map((name, i) =>
        `<option value="${i}" ${i === start ? "selected" : ""}>${escape(name)}</option>`).join("")}</select>`
}</label>`;

// An address such as ?learning_curves.d=64 names the explorer, the argument and its value.
const parameter = (data, control) => `${data.name}.${control.key}`;
const spelling = (name) => name.replace(/(?<=\d),(?=\d{3})/g, "");

// Sets the controls. Returns what to tell the reader of values that they do not offer.
function readAddress(data, inputs) {
  const query = new URLSearchParams(location.search);
  return data.controls.map((control, i) => {
    const asked = query.get(parameter(data, control));
    const index = control.names.map(spelling).findIndex((name) => name === asked || (asked && Number(name) === Number(asked)));
    inputs[i].value = index < 0 ? control.start : index;
    if (asked === null || index >= 0) return "";
    return `${withMath(control.label)}: the address asks for “${escape(asked)}”, which is not on offer.
      This is ${escape(control.names[control.start])}. `;
  }).join("");
}

function address(data, inputs) {
  const url = new URL(location.href);
  data.controls.forEach((control, i) => {
    if (Number(inputs[i].value) === control.start) url.searchParams.delete(parameter(data, control));
    else url.searchParams.set(parameter(data, control), spelling(control.names[inputs[i].value]));
  });
  return url;
}

function drawSetting(root, data, inputs) {
  let index = 0;
  data.controls.forEach((control, i) => {
    const name = control.names[inputs[i].value];
    index = index * control.names.length + Number(inputs[i].value);
    if (!control.slider) return;
    inputs[i].nextElementSibling.textContent = name;
    inputs[i].setAttribute("aria-valuetext", name);
  });
  root.querySelector(".explorer-actions a").href = Object.assign(address(data, inputs), { hash: root.id });
  const [picture, message] = root.querySelector(".explorer-stage").children;
  const panels = data.frames[index];
  const refused = typeof panels === "string";
  write(message, refused ? withMath(panels) : "");
  picture.style.visibility = refused ? "hidden" : "";
  if (refused) return;
  while (picture.children.length > panels.length) picture.lastChild.remove();
  while (picture.children.length < panels.length) picture.insertAdjacentHTML("beforeend", PANEL);
  // A panel has no width while it is folded away.
  const widths = [...picture.querySelectorAll(".explorer-plot")].map((area) => area.clientWidth || 320);
  panels.forEach((panel, i) => {
    const part = (name) => picture.children[i].querySelector(`.explorer-${name}`);
    const box = layout(data, panel, widths[i]);
    write(part("title"), withMath(panel.title));
    write(part("ylabel").firstChild, withMath(box.yAxis.label));
    write(part("xlabel"), withMath(box.xAxis.label));
    write(part("legend"), legend(data, panel));
    part("plot").innerHTML = plot(data, panel, box);
    (part("area").update ??= attachReadout(data, part("area")))(panel, box);
  });
  root.querySelector(".explorer-note").style.visibility = picture.querySelector(".explorer-exits path") ? "" : "hidden";
}

async function readSettings(root) {
  const bytes = Uint8Array.from(atob(root.dataset.settings), (c) => c.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

async function startExplorer(root) {
  const data = (root.data = await readSettings(root));
  while (document.getElementById(`explorer-${data.name}`)) data.name += "_";
  root.id = `explorer-${data.name}`;
  write(root, `<div class="explorer-controls">${data.controls.map(controlHtml).join("")}</div>
    <div class="explorer-notice" role="status"></div>
    <div class="explorer-stage"><div class="explorer-picture"></div>
    <div class="explorer-message" role="status"></div></div>${FOOTER}`);
  const inputs = root.querySelectorAll("input, select");
  const draw = () => drawSetting(root, data, inputs);
  const notice = root.querySelector(".explorer-notice");
  const restore = () => (write(notice, readAddress(data, inputs)), draw());
  const remember = () => (write(notice, ""), history.replaceState(history.state, "", address(data, inputs)));
  root.addEventListener("input", draw);
  root.addEventListener("change", remember);
  addEventListener("popstate", restore);
  root.querySelector(".explorer-actions button").addEventListener("click", () => {
    data.controls.forEach((control, i) => (inputs[i].value = control.start));
    draw();
    remember();
  });
  // The theme turns the page on the arrow keys, which here belong to the controls.
  root.addEventListener("keydown", (event) => event.key.startsWith("Arrow") && event.stopPropagation());
  root.dataset.ready = "true";
  restore();
  let width = root.clientWidth;
  new ResizeObserver(() => {
    if (width !== root.clientWidth) requestAnimationFrame(draw);
    width = root.clientWidth;
  }).observe(root);
  if (location.hash === `#${root.id}`) root.scrollIntoView({ behavior: "instant" });
}

async function startAll() {
  // JupyterLab keeps the still picture: its reader has a kernel, and its MathJax is out of reach.
  if (document.getElementById("jupyter-config-data")) return;
  if (document.readyState !== "complete") await new Promise((go) => addEventListener("load", go));
  await window.MathJax?.startup?.promise;
  const roots = [...document.querySelectorAll(".explorer[data-settings]:not([data-started])")];
  for (const root of roots) root.dataset.started = "true";
  for (const root of roots) await startExplorer(root); // in order, as their names depend on it
}

startAll();
