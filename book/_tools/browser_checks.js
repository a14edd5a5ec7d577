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

  function unmarked(panel) {
    const svg = panel.querySelector(".explorer-plot svg svg");
    const [w, h] = [svg.width.baseVal.value, svg.height.baseVal.value];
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

  // Each control must change the picture, and no line may leave it unmarked in 60 of its settings.
  function explorer(root) {
    const { name, controls, frames: settings } = root.data;
    const inputs = all("input, select", root);
    const first = controls.map((control) => control.start);
    const draw = (position) => {
      position.forEach((value, i) => (inputs[i].value = value));
      root.dispatchEvent(new Event("input"));
      return all(".explorer-plot, .explorer-message", root).map((part) => part.innerHTML).join();
    };
    const typeset = MathJax.typeset;
    MathJax.typeset = () => {}; // titles would take most of the time
    const picture = draw(first);
    const found = controls.filter(({ names }, i) => names.every((_, k) => draw(first.with(i, k)) === picture))
      .map(({ label }) => `the control '${label}' does not change its picture`);
    for (let k = 0; k < Math.min(60, settings.length); k++) {
      let index = (k * 7919) % settings.length; // a prime stride varies every control
      const position = controls.map(({ names }) => {
        const digit = index % names.length;
        index = (index - digit) / names.length;
        return digit;
      });
      draw(position);
      const where = controls.map((c, i) => `${c.key}=${c.names[position[i]]}`).join(", ");
      found.push(...all(".explorer-panel", root).flatMap(unmarked).map((text) => `${name} at ${where}: ${text}`));
    }
    draw(first);
    (MathJax.typeset = typeset)([root]);
    return found.slice(0, 5);
  }

  function content() {
    for (const fold of all("article details")) fold.open = true;
    for (const fold of all(".toggle-hidden")) fold.classList.remove("toggle-hidden");
    return [
      ...all(".explorer[data-ready]").flatMap(explorer),
      ...tex().map((text) => `TeX: ${text}`),
      ...all("img[alt$='.png']").map(() => "a figure has no alt text; end its cell with iclnb.plotting.show"),
      ...all("mjx-container[tabindex='0']").slice(0, 1).map(() => "formulas are tab stops"),
    ];
  }

  // Punctuation that follows a formula from outside its box may wrap alone.
  const strays = () => all("article span.math").filter((e) => /^[.,;:)]/.test(e.nextSibling?.data ?? "") && !e.closest(".explorer"));
  const layout = () => [...cutOff(), ...strays().map((e) => `punctuation may wrap alone in ${start(e.parentElement)}`)];
  const figures = () => all("img[src*='_images/']").map((image) => image.src);
  const links = () => all("a[href]:not(.explorer a)").map((link) => link.href).filter((url) => url.startsWith("file:"));

  // A number links to the anchor of its name, and such an anchor is on the display with that number.
  const misleading = () => [
    ...all("a.cites").map((link) => [link.className.match(/cites-(\w+)/)[1], link.hash])
      .filter(([name, hash]) => hash !== `#eq-${name}` && !hash.startsWith(`#${name.toLowerCase()}-`))
      .map(([name, hash]) => `the link to ${name} leads elsewhere: ${hash}`),
    ...all("div.math[id^=eq-]").filter((e) => e.querySelector("mlabeledtr > mtd")?.textContent !== `(${e.id.slice(3)})`)
      .map((e) => `${e.id} does not show its number`),
    ...proseNodes().flatMap((node) => [...node.data.matchAll(/(?:^|[a-z.,] )\(([A-Z]?\d+)\)(?= [a-z]|[.,;:])/g)])
      .filter((match) => match[1] in PREVIEWS).map((match) => `not linked: ${match[0]} in ${match.input.slice(0, 50)}`),
    ...all("article a[href$='errata.html']").filter((link) => /\bX\d/.test(link.textContent)).map((link) => `not linked: ${start(link)}`),
  ];

  return { settled, atRest, tex, content, layout, figures, links, misleading };
})();
