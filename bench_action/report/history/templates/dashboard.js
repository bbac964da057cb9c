(() => {
  const { repository, timelines } = JSON.parse(document.getElementById("history").textContent);
  const HEIGHT = 240;
  const MARGIN = { left: 66, right: 12, top: 20, bottom: 24 };
  const MOST_DOTS = 150;
  const TIMES = [["s", 1e9], ["ms", 1e6], ["µs", 1e3], ["ns", 1]];

  function quantity(value, unit, digits = 3) {
    const time = TIMES.find(([, scale]) => Math.abs(value) >= scale) ?? TIMES.at(-1);
    const [name, scale] = unit === "ns" ? time : [unit, 1];
    const notation = Math.abs(value / scale) >= 1e6 ? "compact" : "standard";
    const number = (value / scale).toLocaleString("en", { maximumSignificantDigits: digits, notation });
    return `${number} ${name}`;
  }

  function add(parent, name, attributes, text = "") {
    const node = document.createElementNS(parent.namespaceURI, name);
    for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
    node.textContent = text;
    return parent.appendChild(node);
  }

  // A few wild runs must not flatten the rest: they are drawn at the edge.
  function valueAxis(values, levels) {
    const sorted = values.toSorted((a, b) => a - b);
    const cut = Math.floor(sorted.length / 100);
    const least = Math.min(sorted[cut], ...levels);
    const most = Math.max(sorted.at(-1 - cut), ...levels);
    const middle = least / 2 + most / 2;
    const half = Math.max(0.62 * (most - least), 0.02 * Math.abs(middle)) || 1;
    const low = least >= 0 ? Math.max(0, middle - half) : middle - half;
    const high = middle + half;
    const power = 10 ** Math.floor(Math.log10((high - low) / 5));
    const step = power * [1, 2, 5, 10, 20].find((times) => (high - low) / (times * power) <= 6);
    const first = Math.ceil(low / step);
    const length = Math.floor(high / step) - first + 1;
    return { low, high, ticks: Array.from({ length }, (_, index) => (first + index) * step) };
  }

  function draw(item) {
    const { runs, devices, benchmarks } = timelines[item.closest("article").dataset.timeline];
    const { unit, values, changes } = benchmarks[item.dataset.benchmark];
    const figure = item.querySelector("figure");
    const measured = [...values.keys()].filter((run) => values[run] !== null);
    const levels = changes.length ? [changes[0][1], ...changes.map(([, , after]) => after)] : [];
    const { low, high, ticks } = valueAxis(measured.map((run) => values[run]), levels);
    const width = figure.clientWidth;
    const [left, right] = [MARGIN.left, width - MARGIN.right];
    const [top, bottom] = [MARGIN.top, HEIGHT - MARGIN.bottom];
    const x = (run) => left + ((run + 0.5) / runs.length) * (right - left);
    const y = (value) => bottom - Math.min(1, Math.max(0, (value - low) / (high - low))) * (bottom - top);

    const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    const name = item.querySelector(".fold").textContent;
    const attributes = {
      class: "chart runs",
      viewBox: `0 0 ${width} ${HEIGHT}`,
      tabindex: 0,
      role: "slider",
      "aria-label": `The runs of ${name}`,
      "aria-valuemin": 1,
      "aria-valuemax": measured.length,
    };
    for (const [key, value] of Object.entries(attributes)) svg.setAttribute(key, value);
    const line = (points, style) => add(svg, "polyline", { class: style, points: points.join(" ") });
    const label = (across, down, anchor, text, style = "") =>
      add(svg, "text", { x: across, y: down, "text-anchor": anchor, class: style }, text);

    for (const tick of ticks) {
      line([[left, y(tick)], [right, y(tick)]], "grid");
      label(left - 6, y(tick) + 4, "end", quantity(tick, unit, 4));
    }
    const days = [...new Set(runs.map(([time]) => time.slice(0, 10)))].length;
    const marks = Math.min(runs.length, Math.max(2, Math.floor(width / 170)));
    for (let mark = 0; mark < marks; mark++) {
      const run = Math.round((mark * (runs.length - 1)) / Math.max(marks - 1, 1));
      const anchor = mark === 0 ? "start" : mark === marks - 1 ? "end" : "middle";
      label(x(run), bottom + 16, anchor, days < marks ? runs[run][0].slice(5) : runs[run][0].slice(0, 10));
    }
    line(measured.map((run) => [x(run).toFixed(1), y(values[run]).toFixed(1)]), "values");
    for (const run of measured.length <= MOST_DOTS ? measured : []) {
      add(svg, "circle", { class: "dot values", cx: x(run), cy: y(values[run]), r: 2 });
    }
    const edges = [measured[0], ...changes.map(([run]) => run), measured.at(-1) + 1].map((run) => x(run - 0.5));
    levels.forEach((level, at) => line([[edges[at], y(level)], [edges[at + 1], y(level)]], "level"));
    let free = 0;
    changes.forEach(([, , , cause], at) => {
      const across = edges[at + 1];
      const reach = 3.2 * cause.length;
      line([[across, top], [across, bottom]], "step dashed");
      if (across - reach < free) return;
      label(Math.min(across, width - reach), top - 6, "middle", cause, "cause");
      free = across + reach + 4;
    });

    const cursor = line([], "cursor");
    const dot = add(svg, "circle", { class: "dot head", r: 4 });
    figure.replaceChildren(svg);
    const readout = add(figure, "figcaption", { class: "readout" });
    let place = 0;

    function point(wanted) {
      place = Math.min(measured.length - 1, Math.max(0, wanted));
      const run = measured[place];
      const [time, commit, device] = runs[run];
      cursor.setAttribute("points", `${x(run)},${top} ${x(run)},${bottom}`);
      dot.setAttribute("cx", x(run));
      dot.setAttribute("cy", y(values[run]));
      readout.replaceChildren();
      add(readout, "b", {}, quantity(values[run], unit, 4));
      readout.append(` · ${time} UTC`, commit ? " · " : "");
      const href = `${repository}/commit/${encodeURIComponent(commit)}`;
      if (commit) add(readout, repository ? "a" : "span", repository ? { href } : {}, commit.slice(0, 7));
      if (device !== null) readout.append(` · ${devices[device]}`);
      svg.setAttribute("aria-valuenow", place + 1);
      svg.setAttribute("aria-valuetext", readout.textContent);
      add(readout, "small", {}, "Point at a run, or use the arrow keys; Page Up and Page Down go to change points.");
    }

    svg.addEventListener("pointermove", ({ offsetX }) => {
      const distances = measured.map((run) => Math.abs(x(run) - offsetX));
      point(distances.reduce((best, distance, at) => (distance < distances[best] ? at : best), 0));
    });
    svg.addEventListener("keydown", (event) => {
      const steps = changes.map(([run]) => measured.indexOf(run));
      const wanted = {
        ArrowLeft: place - 1,
        ArrowRight: place + 1,
        Home: 0,
        End: Infinity,
        PageUp: steps.findLast((at) => at < place) ?? 0,
        PageDown: steps.find((at) => at > place) ?? Infinity,
      }[event.key];
      if (wanted === undefined) return;
      event.preventDefault();
      point(wanted);
    });
    point(Infinity);
  }

  function unfold(item) {
    item.hidden = false;
    if (item.querySelector(".detail").hidden) item.querySelector(".fold").click();
  }

  function followLink() {
    const item = document.getElementById(location.hash.slice(1));
    if (!item?.dataset.benchmark) return;
    unfold(item);
    item.scrollIntoView();
    item.querySelector(".fold").focus();
  }

  // The page's own listener has unfolded the row by now, so the figure has its width.
  document.addEventListener("click", ({ target }) => {
    if (target.matches('.fold[aria-expanded="true"]')) draw(target.closest("tbody"));
  });
  let drawnAt = innerWidth;
  addEventListener("resize", () => {
    if (drawnAt === innerWidth) return;
    drawnAt = innerWidth;
    document.querySelectorAll('.fold[aria-expanded="true"]').forEach((fold) => draw(fold.closest("tbody")));
  });
  addEventListener("hashchange", followLink);
  document.querySelectorAll("article").forEach((part) => unfold(part.querySelector("[data-benchmark]")));
  followLink();
})();
