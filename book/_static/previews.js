// Shows an equation or an erratum beside a link to it, from the PREVIEWS that cross_links.py wrote.
(() => {
  const card = Object.assign(document.createElement("div"), { id: "preview", role: "tooltip", hidden: true });
  let current, pause;

  function add(className, textContent) {
    return card.appendChild(Object.assign(document.createElement("div"), { className, textContent }));
  }

  function hide() {
    clearTimeout(pause);
    current?.removeAttribute("aria-describedby");
    [card.hidden, current] = [true, null];
  }

  function show(link) {
    hide();
    const { title, text, tex, page } = PREVIEWS[link.className.match(/cites-(\w+)/)[1]];
    window.MathJax?.typesetClear?.([card]);
    card.replaceChildren();
    add("preview-title math", text ? `${title}: ${text}` : title);
    const maths = add("preview-maths math", tex ? `\\(\\displaystyle ${tex}\\)` : "");
    add("preview-where", link.pathname === location.pathname ? "On this page" : page);
    document.body.append(card);
    Object.assign(card.style, { left: 0, top: 0 });
    [card.hidden, current] = [false, link];
    link.setAttribute("aria-describedby", card.id);
    window.MathJax?.typeset?.([card]);
    maths.style.fontSize = `${Math.min(1, Math.max(0.6, maths.clientWidth / (maths.scrollWidth + 4)))}em`;
    const at = link.getBoundingClientRect();
    const room = document.documentElement.clientWidth - card.offsetWidth - 8;
    const fitsBelow = at.bottom + card.offsetHeight + 12 < innerHeight || at.top < card.offsetHeight;
    card.style.left = `${scrollX + Math.max(8, Math.min(at.left - 20, room))}px`;
    card.style.top = `${scrollY + (fitsBelow ? at.bottom + 6 : at.top - card.offsetHeight - 6)}px`;
  }

  const linkAt = (event) => event.target.closest?.("a.cites");
  document.addEventListener("pointerover", (event) => {
    if (event.pointerType === "touch") return;
    clearTimeout(pause);
    const link = linkAt(event);
    if (link && link !== current) pause = setTimeout(() => show(link), 120);
    else if (!link && !card.contains(event.target) && current !== document.activeElement) pause = setTimeout(hide, 200);
  });
  document.addEventListener("focusin", (event) => linkAt(event)?.matches(":focus-visible") && show(linkAt(event)));
  document.addEventListener("focusout", hide);
  document.addEventListener("click", (event) => card.contains(event.target) || hide());
  document.addEventListener("keydown", (event) => event.key === "Escape" && hide());
})();
