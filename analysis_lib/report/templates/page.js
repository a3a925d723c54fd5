// What the reader has changed: gates, and the index's sort and filter. Some browsers give each
// file its own storage, so it also travels in the links between pages. The newest entry wins.
(() => {
  const run = JSON.parse(document.body.dataset.run);
  const one = (selector) => document.querySelector(selector);
  // Jupyter's server shows a page so, which forbids downloads and dialogs.
  const isSandboxed = window.origin === "null" && location.protocol !== "file:";
  const state = new Map();
  const read = (key) => state.get(key)?.value ?? null;
  // A column's gates are pairs of a specimen ("" for all) and its gates, such as ["300+", 5000].
  const isPair = (pair) => typeof pair?.[0] === "string" && pair[1]?.every?.((gate) => Number.isFinite(parseFloat(gate)));
  const isGates = (value) => Array.isArray(value) && value.every(isPair);

  function merge(getText) {
    try {
      const [id, entries] = JSON.parse(getText());
      for (const [key, entry] of id === run.id ? entries : []) {
        if (entry.at > (state.get(key)?.at ?? 0)) state.set(key, entry);
      }
    } catch {} // nothing was stored, or storage is forbidden
  }
  function write(key, value) {
    merge(() => localStorage.getItem(run.id)); // another tab may have written since
    state.set(key, { value, at: Date.now() });
    share();
  }
  function share() {
    const text = JSON.stringify([run.id, [...state]]);
    try {
      if (state.size) localStorage.setItem(run.id, text);
    } catch {}
    for (const link of state.size ? document.querySelectorAll('a[href*=".html"]:not([href*=":"])') : []) {
      link.href = `${link.getAttribute("href").split("#")[0]}#${encodeURIComponent(text)}`;
    }
    const names = changedColumns();
    one("#changes").hidden = !names.length;
    one("#changed").textContent = names.length > 4 ? `${names.length} columns` : names.join(", ");
    one("#gates-text").value = gatesText();
    one("#discard").textContent = "Discard";
    if (one("#moved")) {
      one("#moved").textContent = names.length ? `The gates of ${names.join(", ")} were changed in a browser, and the report has not been run with them. It is printed with the run's own gates.` : "";
    }
    for (const row of document.querySelectorAll("tr[data-column]")) {
      row.classList.toggle("changed", names.includes(row.dataset.column));
    }
  }

  const changed = (column) => (isGates(read(`gate ${column}`)) ? read(`gate ${column}`) : null);
  const changedColumns = () => [...state.keys()].filter((key) => key.startsWith("gate ")).map((key) => key.slice(5)).filter(changed);
  let isPrinting = false;
  const inForce = (column) => (isPrinting ? null : changed(column));
  const report = (window.mixcountReport = {
    changed: inForce,
    change: (column, gates) => write(`gate ${column}`, gates),
    gatesOf: (column) => new Map(inForce(column)).get("")?.map(parseFloat) ?? new Map(run.gates).get(column),
    listeners: [],
  });

  function gatesText() {
    const names = changedColumns();
    const kept = run.kept.filter(([column]) => !names.includes(column));
    const text = (cell) => `"${cell.replace(/^('*[=+\-@\t\r])/, "'$1").replaceAll('"', '""')}"`;
    const row = (column, specimen, gate) =>
      [text(column), gate === "" ? "" : parseFloat(gate), "linear", /\+$/.test(gate) ? "positive" : "", text(specimen), text(specimen && run.by)];
    const rows = [...kept, ...names.flatMap((column) => changed(column).map((pair) => [column, ...pair]))].flatMap(
      ([column, specimen, gates]) => (gates.length ? gates : [""]).map((gate) => `${row(column, specimen, gate)}\n`),
    );
    return ["column,gate,units,role,specimen,by\n", ...rows].join("");
  }
  one("#download").onclick = () => {
    const file = new Blob([/[^\0-~]/.test(gatesText()) ? "\ufeff" : "", gatesText()], { type: "text/csv" });
    one("#changes details").open ||= isSandboxed;
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "gates.csv" }).click();
  };
  one("#gates-text").onfocus = (event) => event.target.select();
  one("#discard").onclick = ({ target }) => {
    const question = "Discard every change of a gate?";
    if (isSandboxed ? target.textContent !== question : !confirm(question)) return isSandboxed && (target.textContent = question);
    for (const column of changedColumns()) report.change(column, null);
    report.listeners.forEach((listener) => listener());
  };
  one("#show-code")?.addEventListener("change", (event) => {
    for (const code of document.querySelectorAll(".code")) code.open = event.target.checked;
  });
  for (const link of document.querySelectorAll('nav a[href^="#section"]')) {
    link.onclick = () => one(link.hash).closest("details")?.setAttribute("open", "");
  }
  // What is printed is whole, and has the gates of its own sentences.
  let folded = [];
  function setPrinting(value) {
    if (value === isPrinting) return;
    if ((isPrinting = value)) folded = [...document.querySelectorAll(".fold:not([open])")];
    for (const fold of folded) fold.open = value;
    report.listeners.forEach((listener) => listener());
  }
  addEventListener("beforeprint", () => setPrinting(true));
  addEventListener("afterprint", () => setPrinting(false));
  matchMedia("print").onchange = ({ matches }) => setPrinting(matches);

  const table = one(".sortable");
  function arrange() {
    const [place, sign] = read("sort") ?? [];
    for (const heading of table.tHead.rows[0].cells) {
      if (heading.cellIndex === place) heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      else heading.removeAttribute("aria-sort");
    }
    const key = (row) => row.cells[place]?.dataset.key ?? "";
    const compare = (a, b) => {
      if (!a || !b) return !a - !b; // empty cells go last either way
      return sign * (isNaN(a - b) ? a.localeCompare(b, "en", { numeric: true }) : a - b);
    };
    const rows = [...table.tBodies[0].rows].sort((a, b) => compare(key(a), key(b)));
    const wanted = (one("#filter").value = read("filter") ?? "").trim().toLowerCase();
    for (const row of rows) row.hidden = !`${row.dataset.column} ${row.cells[1].textContent}`.toLowerCase().includes(wanted);
    table.tBodies[0].append(...rows);
  }
  if (table) {
    for (const heading of table.tHead.rows[0].cells) {
      heading.replaceChildren(Object.assign(document.createElement("button"), { textContent: heading.textContent }));
      heading.onclick = () => {
        write("sort", [heading.cellIndex, heading.getAttribute("aria-sort") === "ascending" ? -1 : 1]);
        arrange();
      };
    }
    one("#filter").parentElement.hidden = false;
    one("#filter").oninput = (event) => (write("filter", event.target.value), arrange());
    report.listeners.push(arrange);
  }

  function refresh() {
    merge(() => localStorage.getItem(run.id));
    merge(() => decodeURIComponent(location.hash.slice(1)));
    if (location.hash.startsWith("#%5B")) history.replaceState(null, "", location.href.split("#")[0]);
    share();
    report.listeners.forEach((listener) => listener());
  }
  refresh();
  addEventListener("pageshow", (event) => event.persisted && refresh());
  addEventListener("storage", refresh);
})();
