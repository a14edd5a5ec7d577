// The half of browser_checks.py that runs in the page. It looks at what is drawn, as a reader does.
window.checks = (() => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const frames = async (count) => { while (count--) await new Promise(requestAnimationFrame); };
  const start = (element) => `<${element.localName}> ${element.textContent.trim().replace(/\s+/g, " ").slice(0, 50)}`;
  const proseNodes = () => all("article :is(p, p em, p strong, td, dd)").filter((e) => !e.closest("a, .explorer"))
    .flatMap((element) => [...element.childNodes]).filter((node) => node.nodeType === Node.TEXT_NODE);

  async function settled() {
    await window.MathJax?.startup?.promise;
    await document.fonts.ready;
    const waiting = () => document.querySelector(".explorer[data-settings]:not([data-ready]), article:not([data-measured])");
    for (let tries = 0; waiting() && tries < 300; tries++) await new Promise((go) => setTimeout(go, 100));
    return [
      ...(waiting() ? ["an explorer or the page's script did not start"] : []),
      ...all(".iclnb-still, .explorer:not([data-settings])").map(() => "an explorer is stored without its settings; refresh the page"),
    ];
  }

  async function atRest() {
    await frames(1);
    for (const animation of document.getAnimations()) animation.finish(); // the sidebars slide
    await frames(4);
  }

  const tex = () => [
    ...all("mjx-merror").map((e) => e.dataset.mjxError),
    ...all("mjx-assistive-mml mtext[mathcolor=red]").map((e) => `undefined macro ${e.textContent}`),
    ...all("article .math:not(:has(mjx-container))").map((e) => `not typeset: ${e.textContent.slice(0, 60)}`),
    ...proseNodes().filter((node) => /\$|\\[a-zA-Z]{2,}|[_^]\{/.test(node.data)).map((node) => `raw in "${node.data.slice(0, 60)}"`),
  ];

  // Content may be wider than its place only in a box that scrolls and shows that it does.
  function cutOff() {
    const article = document.querySelector("article") ?? document.body;
    const right = Math.min(document.documentElement.clientWidth, article.getBoundingClientRect().right + 16);
    const overflow = (e) => getComputedStyle(e).overflowX;
    const boxed = (e) => e !== article && (overflow(e) !== "visible" || boxed(e.parentElement));
    const found = [];
    for (const e of all("p, a, img, table, pre, code, div, dt, h1, h2, h3, span.math, mjx-container", article)) {
      if (!e.checkVisibility() || e.closest("button.copybtn")) continue;
      if (e.getBoundingClientRect().right > right + 1 && !boxed(e.parentElement)) found.push(`too wide: ${start(e)}`);
      if (!e.clientWidth || e.scrollWidth <= e.clientWidth + 3 || overflow(e) === "visible") continue;
      const scrolls = ["auto", "scroll"].includes(overflow(e));
      if (!scrolls) found.push(`cut off: ${start(e)}`);
      else if (getComputedStyle(e).maskImage === "none") found.push(`no sign that it scrolls: ${start(e)}`);
    }
    for (const image of all(".cell_output img", article))
      if (image.clientWidth < 0.35 * image.naturalWidth && !image.closest("button"))
        found.push(`a shrunken figure cannot be enlarged: ${image.alt.slice(0, 50)}`);
    const { scrollWidth, clientWidth } = document.documentElement;
    return found.length || scrollWidth <= clientWidth ? found : ["too wide: the page"];
  }

  // The corners of what a line's group draws, in pixels, as runs that are joined.
  function drawnPoints(group) {
    const dots = all("circle", group).map((dot) => [[dot.cx.baseVal.value, dot.cy.baseVal.value]]);
    const runs = all("path", group).flatMap((path) => path.getAttribute("d").split("M").slice(1)).map((run) =>
      run.split("m")[0].replace(/^(\S+) \S+V/, "$1 ").split("L").map((point) => point.split(" ").map(Number)));
    return [...dots, ...runs];
  }

  function axesOf(panel) {
    const svg = panel.querySelector(".explorer-plot svg svg");
    return [svg.width.baseVal.value, svg.height.baseVal.value];
  }

  function unmarked(panel) {
    const [w, h] = axesOf(panel);
    const edges = { left: (x) => -x, right: (x) => x - w, top: (x, y) => -y, bottom: (x, y) => y - h };
    return all(".explorer-line", panel).flatMap((group, i) => {
      const points = drawnPoints(group).flat();
      const marks = all("path", all(".explorer-exits", panel)[i])
        .map((mark) => mark.getAttribute("transform").match(/-?[\d.]+/g).map(Number));
      return Object.entries(edges)
        .filter(([, beyond]) => points.some((p) => beyond(...p) > 1) && !marks.some((p) => Math.abs(beyond(...p)) < 1))
        .map(([edge]) => `line ${i} leaves by the ${edge} with no mark`);
    });
  }

  // Tries up to `most` settings.
  function explorer(root, most = 60) {
    if (!root.data) return [];
    const { name, controls, frames: settings } = root.data;
    const inputs = all("input, select", root);
    const choose = (position) => {
      position.forEach((value, i) => (inputs[i].value = value));
      root.dispatchEvent(new Event("input"));
      return `${name} at ${controls.map((c, i) => `${c.key}=${c.names[position[i]]}`).join(", ")}`;
    };
    const panels = () => all(".explorer-panel", root);
    const typeset = window.MathJax?.typeset;
    if (typeset) MathJax.typeset = () => {}; // titles would take most of the time
    let found = [];
    for (let k = 0; k < Math.min(most, settings.length) && !found.length; k++) {
      let index = (k * 7919) % settings.length; // a prime stride varies every control
      const position = controls.toReversed().map(({ names }) => {
        const digit = index % names.length;
        index = (index - digit) / names.length;
        return digit;
      }).toReversed();
      const where = choose(position);
      found = panels().flatMap(unmarked).map((text) => `${where}: ${text}`);
    }
    choose(controls.map((control) => control.start));
    if (typeset) (MathJax.typeset = typeset)([root]);
    return found;
  }

  const links = () => all("a[href]:not(.explorer a)").map((link) => link.href);
  const citations = () => all("a.cites").map((link) => [link.className.match(/cites-(\w+)/)[1], link.href]);
  const unlinked = () => [
    ...proseNodes().flatMap((node) => [...node.data.matchAll(/(?:^|[a-z.,] )\(([1-9]\d{0,2})\)(?= [a-z]|[.,;:])/g)])
      .filter((match) => match[1] <= 441).map((match) => match.input.slice(Math.max(0, match.index - 30), match.index + 8)),
    ...all("article a[href$='errata.html']").map((link) => link.textContent).filter((text) => /\bX\d/.test(text)),
  ];

  return { settled, atRest, tex, cutOff, explorer, links, citations, unlinked };
})();
