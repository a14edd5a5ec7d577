// Unfolds, shows and marks what the address names, and returns a reader to the link that they left by.
(() => {
  const BLOCKS = "h1, h2, h3, h4, p, dt, pre";
  const DEFINING = "h1, h2, h3, h4, dt, strong, em, .nf, .nc";
  const HEADER = 64; // pixels under the theme's bar
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const links = () => all("a[href]:not(.explorer a)");

  // The words of a search belong to the anchor that they came with, and to no later link.
  const opened = new URL(location.href);
  const sought = opened.searchParams.get("find")?.split(" ");
  opened.searchParams.delete("find");
  if (sought) history.replaceState(history.state, "", opened);

  // Formulas and explorers change the page's height as they load, so a place is kept up until the reader acts.
  let keepPlace;
  const release = () => (keepPlace = null);
  for (const type of ["wheel", "touchstart", "pointerdown", "keydown", "beforeprint"]) addEventListener(type, release, { capture: true, passive: true });
  const hold = (scroll) => (keepPlace = scroll)();
  const scroll = (top) => scrollBy({ top, behavior: "instant" });

  function unfold(element) {
    for (let fold = element; fold; fold = fold.parentElement) {
      if (fold.matches("details") && !element.closest("summary")) fold.open = true;
      if (fold.matches(".toggle-hidden")) fold.querySelector(".toggle-button").click();
    }
  }

  // Where these words stand in a block, as ranges.
  function occurrences(block, words) {
    const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
    const found = [];
    for (let node; (node = walker.nextNode()); ) {
      if (node.parentElement.closest(".math")) continue;
      for (const { 0: word, index } of node.data.matchAll(/[\p{L}\p{N}_]+/gu)) {
        if (!words.includes(word)) continue;
        const range = new Range();
        range.setStart(node, index);
        range.setEnd(node, index + word.length);
        found.push(range);
      }
    }
    return found;
  }

  // The block of an entry of the search that has most of the words: at best one that defines them.
  function bestBlock(target, words) {
    const entry = target.matches("dt.sig") ? target.parentElement : target;
    const owner = (block) => block.closest("section, dl.py, .theorem, .figure-caption, tr.claim");
    const scored = all(BLOCKS, entry).filter((block) => owner(block) === entry && !block.closest(".solution, .tag_solution")).map((block) => {
      const ranges = occurrences(block, words);
      const defining = ranges.filter((range) => range.startContainer.parentElement.closest(DEFINING) && !block.matches("dt.sig"));
      const score = 4 * new Set(ranges.map(String)).size + 2 * (defining.length > 0) + (ranges.length > 0 && !block.matches("pre"));
      return { block, ranges: [...defining, ...ranges], score };
    });
    return scored.reduce((best, one) => (one.score > (best?.score ?? 0) ? one : best), null);
  }

  // An anchor may be an empty element before the thing, or a whole section.
  function visiblePart(target) {
    if (target.matches("section")) return target.querySelector("h1, h2, h3, h4, h5");
    if (target.matches(".claim-badges") || target.textContent.trim() || target.querySelector("img")) return target;
    while (!target.nextElementSibling) target = target.parentElement;
    return visiblePart(target.nextElementSibling);
  }

  function land(move) {
    release();
    for (const old of all(".landed")) old.classList.remove("landed");
    CSS.highlights?.delete("found");
    const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
    if (!target?.closest("article") || target.matches(".explorer")) return;
    const hit = sought && location.hash === opened.hash ? bestBlock(target, sought) : null;
    const thing = hit && !target.matches(".theorem, .figure-caption, tr") ? hit.block : visiblePart(target);
    // A caption comes with its figure, and a badge with its check.
    const parts = thing.matches(".figure-caption") ? [thing.previousElementSibling ?? thing, thing]
      : thing.matches(".claim-badges") ? [thing, thing.nextElementSibling] : [thing];
    unfold(thing);
    parts.at(-1).classList.add("landed");
    if (hit) CSS.highlights?.set("found", new Highlight(...hit.ranges));
    if (!move) return;
    if (!thing.hasAttribute("tabindex")) thing.tabIndex = -1;
    thing.focus({ preventScroll: true });
    hold(() => {
      const [top, bottom] = [parts[0].getBoundingClientRect().top, parts.at(-1).getBoundingClientRect().bottom];
      const spare = innerHeight - HEADER - (bottom - top);
      // Of something too tall, show the caption, the word that was found, an equation's number or else the start.
      const core = hit?.ranges[0] ?? thing.querySelector("div.math mjx-labels mjx-mtext");
      if (spare < 0 && thing.matches(".figure-caption")) scroll(bottom - innerHeight + 8);
      else if (spare < 0 && core) scroll(core.getBoundingClientRect().top - innerHeight / 2);
      else scroll(top - HEADER - Math.max(0, Math.min(spare / 2, innerHeight / 8)));
      const word = hit?.ranges[0].getBoundingClientRect();
      if (word && word.right > thing.getBoundingClientRect().right) thing.scrollLeft += word.left - innerWidth / 2;
    });
  }

  function arrive(move) {
    const { left, ...state } = history.state ?? {};
    const link = left && links()[left.index];
    land(move && !link);
    if (!link) return;
    history.replaceState(state, "");
    unfold(link);
    // A fold that has just opened is not yet visible, and so cannot take the focus.
    requestAnimationFrame(() => link.focus({ preventScroll: true }));
    if (link.closest(".bd-article-container")) hold(() => scroll(link.getBoundingClientRect().top - left.top));
  }

  addEventListener("click", (event) => {
    const link = event.target.closest?.("a[href]");
    if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
    if (link.href === location.href) return requestAnimationFrame(() => land(true));
    const left = { index: links().indexOf(link), top: link.getBoundingClientRect().top };
    history.replaceState({ ...history.state, left }, "");
  });
  addEventListener("popstate", () => requestAnimationFrame(() => arrive(true)));
  addEventListener("pageshow", async (event) => {
    const isNew = !event.persisted && performance.getEntriesByType("navigation")[0].type === "navigate";
    await window.MathJax?.startup?.promise;
    arrive(isNew);
    new ResizeObserver(() => keepPlace?.()).observe(document.querySelector(".bd-article-container"));
  });
})();
