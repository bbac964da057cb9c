"use strict";
(() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const collator = new Intl.Collator("en", { numeric: true });

  // A row that unfolds has a tbody of its own, and moves with what it unfolds.
  const itemsOf = (table) =>
    table.querySelector(".detail") ? [...table.tBodies] : [...(table.tBodies[0]?.rows ?? [])];

  // A figure sorts as a number: its data-value, or its text without separators and unit.
  function keyOf(item, column) {
    const cell = (item.rows?.[0] ?? item).cells[column];
    const text = cell?.dataset.value ?? cell?.textContent.trim() ?? "";
    const isFigure = cell?.classList.contains("num");
    const number = isFigure ? parseFloat(text.replaceAll(",", "")) : Number(text);
    return text === "" || Number.isNaN(number) ? text : number;
  }

  function compare(a, b, sign) {
    if (a === "" || b === "") return (a === "") - (b === ""); // empty cells go last either way
    if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
    return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
  }

  function sort(table, heading) {
    const order = heading.getAttribute("aria-sort");
    const descends = order ? order === "ascending" : heading.classList.contains("num");
    all("th[aria-sort]", table).forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
    const keyed = itemsOf(table).map((item) => [keyOf(item, heading.cellIndex), item]);
    keyed.sort(([a], [b]) => compare(a, b, descends ? -1 : 1));
    const parent = keyed[0]?.[1].parentNode;
    // Taking thousands of rows out one by one is slow; all at once is not.
    const kept = parent === table ? [table.caption, table.tHead].filter(Boolean) : [];
    const sorted = document.createDocumentFragment();
    parent?.replaceChildren();
    for (const node of [...kept, ...keyed.map(([, item]) => item)]) sorted.append(node);
    parent?.append(sorted);
    if (table.dataset.most) show(table);
    heading.querySelector("button").focus({ preventScroll: true });
  }

  for (const heading of all("table.sortable > thead th")) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => sort(heading.closest("table"), heading));
  }

  // Laying out thousands of rows takes seconds, so a table with data-most shows only that many.
  function show(table) {
    const control = (name) => all(`[data-${name}]`).find((e) => e.dataset[name] === table.id);
    const [input, count, more] = ["filter", "count", "more"].map(control);
    const words = (input?.value ?? "").toLowerCase().split(/\s+/);
    const most = Number(table.dataset.most ?? Infinity);
    const items = itemsOf(table);
    let found = 0;
    for (const item of items) {
      const text = (item.dataset.text ?? item.textContent).toLowerCase();
      item.hidden = !words.every((word) => text.includes(word)) || ++found > most;
    }
    if (count) count.value = input?.value ? `${found} of ${items.length}` : "";
    if (more) more.hidden = found <= most;
  }

  for (const input of all("input[data-filter]")) {
    input.addEventListener("input", () => show(document.getElementById(input.dataset.filter)));
  }

  for (const button of all("button[data-more]")) {
    button.addEventListener("click", () => {
      const table = document.getElementById(button.dataset.more);
      table.dataset.most *= 2;
      show(table);
    });
  }

  document.addEventListener("click", ({ target }) => {
    if (!target.matches("button.fold")) return;
    const detail = target.closest("tr").nextElementSibling;
    detail.hidden = !detail.hidden;
    target.setAttribute("aria-expanded", !detail.hidden);
  });

  document.addEventListener("keydown", (event) => {
    const filter = document.querySelector("input[data-filter]");
    if (event.key !== "/" || !filter || event.target.matches("input")) return;
    event.preventDefault();
    filter.focus();
  });

  document.getElementById("theme").addEventListener("click", () => {
    const { dataset } = document.documentElement;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
  });
})();
