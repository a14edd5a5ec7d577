// For phones and paper: signs on whatever scrolls sideways, figures that enlarge, light printing.

// A centred equation keeps as much room on its left as its number takes on its right.
if (matchMedia("(max-width: 600px)").matches) (window.MathJax ??= {}).chtml = { displayAlign: "left" };

addEventListener("DOMContentLoaded", async () => {
  const article = document.querySelector("article, .bd-search-container");
  if (!article) return;
  const PAPER_WIDTH = 47; // in units of the font's size, within the margins of A4 or Letter
  const BOXES = "div.math, span.math, pre, .pst-scrollable-table-container, .output.text_html";

  function showEdges(box) {
    box.classList.toggle("more-left", box.scrollLeft > 2);
    box.classList.toggle("more-right", box.scrollLeft + box.clientWidth < box.scrollWidth - 2);
  }

  function markScrollers() {
    if (matchMedia("print").matches) return;
    const boxes = [...article.querySelectorAll(BOXES)].filter((box) => box.clientWidth);
    // Measure all before changing any, so that the page is laid out once.
    const sizes = boxes.map((box) => [box.scrollWidth, box.clientWidth, parseFloat(getComputedStyle(box).fontSize), box.scrollLeft]);
    boxes.forEach((box, i) => {
      const [content, room, font, left] = sizes[i];
      const scrolls = content > room + 2;
      if (!scrolls && !box.classList.contains("scrolls")) return;
      box.classList.toggle("scrolls", scrolls);
      box.classList.toggle("more-right", scrolls && left + room < content - 2);
      // The number of a wide equation lies out of sight, so the sign repeats it.
      if (box.id.startsWith("eq-")) box.dataset.number = `(${box.id.slice(3)}) · `;
      box.tabIndex = scrolls ? 0 : -1;
      box.style.setProperty("--print-zoom", Math.min(1, (PAPER_WIDTH * font) / content));
    });
  }

  function enlarge(image) {
    const dialog = Object.assign(document.createElement("dialog"), { className: "enlarged" });
    dialog.innerHTML = '<button type="button">Close ✕</button><div tabindex="0"><img></div>';
    const copy = Object.assign(dialog.querySelector("img"), { src: image.src, alt: image.alt });
    // Figures are stored at twice their size. Show them a little larger than that size at least.
    copy.style.width = `clamp(${0.55 * image.naturalWidth}px, 100vw, ${image.naturalWidth}px)`;
    dialog.addEventListener("click", () => dialog.close());
    dialog.addEventListener("close", () => dialog.remove());
    document.body.append(dialog);
    dialog.showModal();
  }

  for (const image of article.querySelectorAll(".cell_output > img, figure img")) {
    const button = Object.assign(document.createElement("button"), { type: "button", className: "enlarges" });
    image.replaceWith(button);
    button.append(image);
    button.addEventListener("click", () => enlarge(image));
  }

  // The theme turns the page on the arrow keys, which here scroll.
  document.body.addEventListener("keydown", (event) => {
    if (event.key.startsWith("Arrow") && event.target.closest(".scrolls, .enlarged")) event.stopPropagation();
  });

  let theme;
  addEventListener("beforeprint", () => {
    theme ??= document.documentElement.dataset.theme;
    document.documentElement.dataset.theme = "light";
  });
  addEventListener("afterprint", () => {
    document.documentElement.dataset.theme = theme;
    theme = undefined;
  });

  if (document.readyState !== "complete") await new Promise((go) => addEventListener("load", go));
  await window.MathJax?.startup?.promise;
  await document.fonts.ready;
  article.addEventListener("scroll", (event) => event.target.matches(".scrolls") && showEdges(event.target), true);
  // The article changes size when the window does, and when something in it unfolds.
  new ResizeObserver(() => requestAnimationFrame(markScrollers)).observe(article);
  markScrollers();
  article.dataset.measured = "true";
});
