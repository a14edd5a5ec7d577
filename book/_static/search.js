// Ranks the ENTRIES of search_index.py and the equations of cross_links.py. Stemmer and stopwords are Sphinx's own.
(() => {
  const SHOWN = 30;
  const SNIPPET_WORDS = 36;
  const WORD = /[\p{L}\p{N}_]+/gu;
  const MATHS = /\\\(.*?\\\)[.,;:)]*/; // with its punctuation, which must not wrap alone
  const WEIGHTS = { page: 1.5, term: 2, API: 0.6, claim: 0.5, equation: 0.5, caption: 0.6 };
  const NUMBERED = /^(?:Lemma|Theorem|Proposition|Assumption|Result|Figure|Claim) \w?\d+(?:\(\w+\))?(?=$|[.:]| \()|^X\d+(?=\.)/;

  for (const [name, target] of Object.entries(PREVIEWS)) if (target.tex) ENTRIES.push({ ...target, name, kind: "equation", terms: [] });

  const stemmer = new Stemmer();
  const stems = new Map();
  // The prose is British and the paper American, so -ise and -ize count as one.
  function stem(word) {
    if (!stems.has(word)) {
      const plain = word.toLowerCase().normalize("NFD").replace(/\p{M}/gu, "").replace(/is(?=(e[ds]?|ing|ations?)$)/, "iz");
      stems.set(word, stopwords.includes(plain) ? null : plain.includes("_") ? plain : stemmer.stemWord(plain));
    }
    return stems.get(word);
  }
  const words = (text) => text.match(WORD) ?? [];
  const phrase = (text) => words(text).map(stem).filter(Boolean).join(" ");

  // A name in code is found whole, and by each of its parts.
  const withParts = (text) => words(text).flatMap((word) => (word.includes("_") ? [word, ...word.split("_")] : word));
  const index = new MiniSearch({ fields: ["title", "terms", "text", "code", "page"], tokenize: withParts, processTerm: stem });
  index.addAll(ENTRIES.map((entry, id) => ({ id, ...entry })));

  // Entries that the query names outright: "(417)", "eq. K5", "X3", "Lemma 2", "Fig. 3", "predict()".
  function named(query) {
    const name = query.replace(/^(eqs?|eqn|equations?|erratum)\b\.?/i, "").replace(/^\s*\((.*)\)$|\(\)$/, "$1").trim();
    const plain = (text = "") => text.toLowerCase().replace(/^fig\b\.?/, "figure").replace(/^claim|\s/g, "");
    const numbered = (text) => {
      const label = plain(text.match(NUMBERED)?.[0]);
      return label && [label, label.split("(")[0]].includes(plain(name));
    };
    const isCode = /\w_\w|\(\)$/.test(query);
    const rules = [
      (entry) => entry.kind === "equation" && plain(entry.name) === plain(name),
      (entry) => ["statement", "caption"].includes(entry.kind) && numbered(entry.title),
      (entry) => numbered(entry.kind === "equation" ? entry.text : entry.title),
      (entry) => entry.kind === "API" && `.${entry.title}`.endsWith(`.${name}`),
      (entry) => isCode && entry.kind === "API" && entry.terms.includes(name),
      (entry) => isCode && entry.terms.includes(name),
      (entry) => entry.kind === "term" && phrase(name) && [entry.title, ...entry.title.split(/, | \(|\)/)].map(phrase).includes(phrase(name)),
    ];
    return rules.flatMap((rule) => ENTRIES.filter(rule));
  }

  function search(query) {
    const options = { tokenize: words, boost: { title: 4, terms: 2.5, code: 0.3, page: 0.5 }, combineWith: "AND", bm25: { k: 1.2, b: 0.5, d: 0.3 } };
    const loose = { prefix: (term) => term.length > 2, fuzzy: (term) => (/^\D{5,}$/.test(term) ? 0.25 : 0) };
    let hits = [];
    for (const more of [{}, loose, { combineWith: "OR" }]) if (!hits.length) hits = index.search(query, { ...options, ...more });
    // Words in the order of the query count for more, above all in a heading or a defined term.
    const wanted = phrase(query);
    const holds = (text = "") => ` ${phrase(text)} `.includes(` ${wanted} `);
    for (const hit of hits) {
      const { kind, title, terms, text } = ENTRIES[hit.id];
      const defines = terms.some((term) => phrase(term) === wanted) || phrase(title) === wanted;
      hit.score *= (WEIGHTS[kind] ?? 1) * (defines ? 3 : holds(title) ? 2.5 : holds(text) ? 1.5 : 1);
    }
    hits.sort((a, b) => b.score - a.score);
    const marks = new Set(hits.flatMap((hit) => hit.terms));
    return { entries: [...new Set([...named(query), ...hits.map((hit) => ENTRIES[hit.id])])], marks };
  }

  // Words, with each piece of maths kept whole.
  const pieces = (text) => text.match(new RegExp(`(?:${MATHS.source}|\\S)+`, "g")) ?? [];

  function snippet(text, marks) {
    const all = pieces(text);
    const found = all.map((piece) => withParts(piece).map(stem).filter((term) => marks.has(term)));
    const worth = (start) => new Set(found.slice(start, start + SNIPPET_WORDS - 10).flat()).size;
    const first = found.reduce((best, terms, i) => (terms.length && (best < 0 || worth(i) > worth(best)) ? i : best), -1);
    const start = first < 12 ? 0 : first - 8;
    const end = start + SNIPPET_WORDS;
    return `${start ? "… " : ""}${all.slice(start, end).join(" ")}${end < all.length ? " …" : ""}`;
  }

  function element(name, className, ...children) {
    const made = Object.assign(document.createElement(name), { className });
    made.append(...children);
    return made;
  }

  const isMarked = (word, marks) => withParts(word).some((part) => marks.has(stem(part)));
  const marked = (text, marks) =>
    text.split(new RegExp(`(${MATHS.source}|${WORD.source})`, "u")).map((part) =>
      MATHS.test(part) ? element("span", "math", part) : isMarked(part, marks) ? element("mark", "", part) : part);

  function result(entry, marks) {
    const found = (text = "") => [...new Set(words(text.replace(new RegExp(MATHS, "g"), " ")).filter((word) => isMarked(word, marks)))];
    const [inTitle, inText, inCode] = [entry.title, entry.text, entry.code].map(found);
    const onlyInCode = inCode.length && !inText.length && !inTitle.length;
    const text = onlyInCode ? `In the code: ${inCode.slice(0, 5).join(", ")}` : snippet(entry.text, marks);
    // landing.js looks for these words under the anchor, unless the title says it all.
    const isTitle = inTitle.length >= words(phrase(field.value)).length;
    const find = entry.tex ? [] : isTitle ? inTitle : [...new Set([...inTitle, ...found(text), ...inCode.filter((word) => field.value.includes(word))])];
    const href = `${entry.url}${find.length ? `?${new URLSearchParams({ find: find.join(" ") })}` : ""}#${entry.anchor}`;
    const link = Object.assign(element("a", "", ...marked(entry.title || "A figure", marks)), { href });
    const place = entry.kind === "page" ? "" : entry.page;
    const item = element("li", "", link, element("small", "", place), element("p", "", ...marked(text, marks)));
    if (entry.tex) item.append(element("div", "math", `\\[${entry.tex}\\]`));
    return item;
  }

  const field = document.querySelector(".bd-search-container input");
  const [status, list] = ["search-status", "search-results"].map((id) => document.getElementById(id));

  async function show(limit = SHOWN) {
    history.replaceState({ ...history.state, limit }, "");
    const query = field.value.trim();
    const { entries, marks } = query ? search(query) : { entries: [] };
    status.textContent = !query ? "Try a few words, an equation such as (45), Lemma 2, Figure 3, or a name in code such as n_tasks."
      : entries.length ? `${entries.length} ${entries.length > 1 ? "results, best first" : "result"}.` : `Nothing matches “${query}”.`;
    list.replaceChildren(...entries.slice(0, limit).map((entry) => result(entry, marks)));
    if (entries.length > limit)
      list.append(element("li", "", Object.assign(element("button", "btn", "Show more"), { onclick: () => show(limit + SHOWN) })));
    list.dataset.query = query;
    if (document.readyState !== "complete") await new Promise((go) => addEventListener("load", go));
    await window.MathJax?.startup?.promise;
    window.MathJax?.typeset?.([list]);
  }

  let pause;
  field.addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(() => {
      history.replaceState(null, "", `?${new URLSearchParams({ q: field.value })}`);
      show();
    }, 200);
  });
  field.value = new URLSearchParams(location.search).get("q") ?? "";
  if (!field.value) field.focus();
  show(history.state?.limit);
})();
