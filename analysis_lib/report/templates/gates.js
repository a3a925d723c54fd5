// Gates that can be dragged. A report's `page.js` gathers the changes; a notebook has none.
(() => {
  const report = window.mixcountReport;
  // A cloud follows the nearest editor above it, as another notebook may have a column of that name.
  const modelFor = (canvas) =>
    [...canvas.closest(".jp-Notebook, body").querySelectorAll(".gate-editor")].findLast(
      (editor) => editor.model?.column === canvas.cloud.column && editor.compareDocumentPosition(canvas) & Node.DOCUMENT_POSITION_FOLLOWING,
    )?.model;
  // What was typed, with a point or a comma for the decimals. In 1,500 the comma could be either.
  const typedNumber = (text) => (/^\s*$|^\s*[-+]?[1-9]\d{0,2},\d{3}\s*$/.test(text) ? NaN : Number(text.replace(",", ".")));

  const countUpTo = (sorted, value) => sorted.findLastIndex((other) => other <= value) + 1;
  const along = (stops, value) => {
    const at = Math.min(Math.max(countUpTo(stops, value), 1), stops.length - 1);
    const between = (value - stops[at - 1]) / (stops[at] - stops[at - 1] || 1);
    return Math.min(Math.max((at - 1 + between) / (stops.length - 1), 0), 1);
  };
  // The first gate defines the positives. The rows beyond it lie between these places on the axis.
  const beyond = ({ stops, side }, [gate]) => {
    if (gate === undefined) return [2, 2];
    return side === "high" ? [along(stops, gate), 2] : [-1, along(stops, gate)];
  };

  // A specimen's rows above a gate, and whether that is a count rather than an estimate
  function countAbove({ knots, isExact }, specimen, gate) {
    const { aboveGates, rows } = specimen, counted = [...specimen.first, ...specimen.proposed];
    if (counted.includes(gate)) return [aboveGates[counted.indexOf(gate)], true];
    let left = rows;
    const above = (specimen.above ??= specimen.upToKnots.map((count) => (left -= count)));
    const at = countUpTo(knots, gate);
    const [before, after] = [above[at - 1] ?? rows, above[at] ?? 0];
    if (isExact || knots[at - 1] === gate || before === after) return [before, true];
    const part = (gate - knots[at - 1]) / (knots[at] - knots[at - 1]) || 0;
    return [Math.round(before + part * (after - before)), false];
  }

  function describe(model, specimens, index) {
    let [over, rows, isSure] = [0, 0, true];
    for (const specimen of specimens.filter(({ gates }) => index < gates.length)) {
      const [count, isCounted] = countAbove(model, specimen, specimen.gates[index]);
      [over, rows, isSure] = [over + count, rows + specimen.rows, isSure && isCounted];
    }
    if (!rows) return "no rows";
    const [count, side] = model.side === "high" ? [over, "above"] : [rows - over, "below"];
    const share = `${isSure ? "" : "about "}${((100 * count) / rows).toFixed(2)}%`;
    return `${share} ${side} (${count.toLocaleString("en")} of ${rows.toLocaleString("en")} rows)`;
  }

  function drawCloud(canvas) {
    const cloud = (canvas.cloud ??= JSON.parse(canvas.dataset.cloud));
    cloud.places ??= new Uint16Array(Uint8Array.from(atob(cloud.points), (c) => c.charCodeAt()).buffer);
    const own = modelFor(canvas) ?? { specimens: [{ gates: [] }] };
    const ranges = own.specimens.map(({ gates }) => beyond(own, gates));
    const { width, height } = canvas, pen = canvas.getContext("2d"), { places } = cloud;
    const size = places.length < 4000 ? 8 : places.length < 60000 ? 5 : 3;
    pen.clearRect(0, 0, width, height);
    for (const isBeyond of [false, true]) {
      pen.fillStyle = isBeyond ? "#d55e00b0" : "#6f8ba370";
      for (let i = 0; i < places.length; i += 4) {
        const place = places[i + 2] / 65535, [from, to] = ranges[places[i + 3]] ?? ranges[0];
        if ((place > from && place <= to) !== isBeyond) continue;
        pen.fillRect((places[i] / 65535) * (width - size), (places[i + 1] / 65535) * (height - size), size, size);
      }
    }
    if (!cloud.partner) return;
    pen.fillStyle = "#1c2329";
    for (const gate of own.specimens[0].gates) pen.fillRect(along(own.stops, gate) * (width - 2), 0, 2, height);
    for (const gate of report?.gatesOf(cloud.partner) ?? cloud.partnerGates) {
      pen.fillRect(0, (1 - along(cloud.partnerStops, gate)) * (height - 2), width, 2);
    }
  }
  const drawClouds = () => document.querySelectorAll("canvas[data-cloud]").forEach(drawCloud);

  function startEditor(editor) {
    // The first of the specimens stands for all of them, and has rows only if there are no others.
    const model = JSON.parse(editor.dataset.model), { column, stops, specimens } = model, [all] = specimens;
    const part = (selector) => editor.querySelector(selector);
    const plot = part(".plot"), strips = [...editor.querySelectorAll(".specimen")];
    const paths = [plot, ...strips].map((holder) => holder.querySelector("path").getAttribute("d"));
    const stopAt = (index) => stops[Math.min(Math.max(Math.round(index), 0), stops.length - 1)];
    const indexOf = (gate) => Math.round(along(stops, gate) * (stops.length - 1));
    const stopUnder = ({ clientX }) => {
      const box = plot.getBoundingClientRect();
      return stopAt(((clientX - box.left) / box.width) * (stops.length - 1));
    };
    for (const specimen of specimens) specimen.first = specimen.gates;
    let chosen = all, controls = [], dragged = -1, atGrab;
    const moving = () => (chosen === all ? specimens : [chosen]);
    const isChanged = ({ gates, first }) => String(gates) !== String(first);
    const brief = (specimen, gate) => ([...specimen.first, ...specimen.proposed].includes(gate) ? +gate.toPrecision(6) : gate);
    const isYours = ({ gates, proposed }) => String(gates) !== String(proposed);

    // All the gates that the next run must be given for this column, as the library takes them
    function yours() {
      const isNeeded = (one) => (isYours(all) ? one === all || String(one.gates) !== String(all.gates) : isYours(one));
      const typed = ([main, ...rest]) => (rest.length ? [`${main}+`, ...rest] : main === undefined ? [] : [main]);
      return specimens.filter(isNeeded).map(({ name, gates }) => [name, typed(gates)]);
    }

    function show(isRestoring) {
      if (chosen.gates.length !== controls.length) build();
      controls.forEach(({ handle, input, output }, index) => {
        const gate = chosen.gates[index];
        handle.style.left = `${100 * along(stops, gate)}%`;
        handle.setAttribute("aria-valuenow", gate);
        if (document.activeElement !== input || isRestoring) input.value = brief(chosen, gate);
        output.value = describe(model, moving(), index);
      });
      const [from, to] = beyond(model, chosen.gates);
      part(".beyond").style.clipPath = `inset(0 ${100 - 100 * to}% 0 ${100 * from}%)`;
      for (const path of plot.querySelectorAll("path")) path.setAttribute("d", paths[specimens.indexOf(chosen)]);
      strips.forEach((strip, place) => {
        const specimen = specimens[place + 1], { gates, proposed, kind } = specimen;
        const source = gates[0] !== proposed[0] ? "yours" : { given: "as proposed", valley: "its own valley", control: "the control's" }[kind] ?? kind;
        strip.className = `specimen ${source === "borrowed" ? source : ""} ${specimen === chosen ? "chosen" : ""}`;
        strip.querySelector(".lines").innerHTML = gates.map((gate) => `<i style="left: ${100 * along(stops, gate)}%"></i>`).join("");
        strip.querySelector(".share").textContent = gates.length ? `${describe(model, [specimen], 0)}; gate ${(Math.abs(gates[0]) < 1000 ? +gates[0].toPrecision(3) : Math.round(gates[0])).toLocaleString("en", { maximumFractionDigits: 20 })}, ${source}` : "no gate";
      });
      part(".undo").disabled = !specimens.some(isChanged);
      part(".propose").hidden = !specimens.some((one) => one.hasManualGate && isYours(one));
      const given = yours(), line = JSON.stringify(given.length === 1 && !given[0][0] ? given[0][1] : Object.fromEntries(given));
      if (!report) part(".to-paste").textContent = specimens.some(isChanged) ? `gates = ${given.length ? line : "None"}` : "";
      drawClouds();
    }
    function set(gatesOf, those = moving()) {
      for (const specimen of those) specimen.gates = gatesOf(specimen, specimens.indexOf(specimen));
      report?.change(column, specimens.some(isChanged) ? yours() : null);
      show();
    }
    const place = (index, gate) => set(({ gates }) => gates.toSpliced(index, 1, gate));
    function move(index, gate, from = specimens.map(({ gates }) => gates)) {
      const distance = indexOf(gate) - indexOf(from[specimens.indexOf(chosen)][index]);
      set((specimen, at) => from[at].map((own, i) => (i !== index ? own : specimen === chosen ? gate : stopAt(indexOf(own) + distance))));
    }
    function choose(index) {
      chosen = specimens[index];
      part("select").selectedIndex = index;
      show();
    }

    function build() {
      for (const { handle, row } of controls) handle.remove(), row.remove();
      controls = chosen.gates.map((_, index) => {
        const handle = plot.appendChild(document.createElement("div"));
        const row = part(".fields").appendChild(document.createElement("p"));
        Object.assign(handle, { className: "handle", tabIndex: 0 });
        const about = { role: "slider", "aria-label": `Gate of ${column}`, "aria-valuemin": stops[0], "aria-valuemax": stops.at(-1) };
        for (const name in about) handle.setAttribute(name, about[name]);
        const name = index ? "Further gate" : chosen.gates.length > 1 ? "Main gate" : "Gate";
        row.innerHTML = `<label>${name} <input role="spinbutton" inputmode="decimal" autocomplete="off"></label> <output></output> <button type="button">Remove</button>`;
        const [input, output, remove] = row.querySelectorAll("input, output, button");
        let before;
        input.onfocus = () => (before = specimens.map(({ gates }) => gates));
        input.oninput = () => {
          if (Number.isFinite(typedNumber(input.value))) return place(index, typedNumber(input.value));
          set((_, at) => before[at], specimens); // or emptying the box would leave its first digit as the gate
          const [whole, decimal] = ["", "."].map((mark) => Number(input.value.replace(",", mark)));
          if (input.value.trim()) output.value = whole ? `Is that ${whole} or ${decimal}? Type it without the comma` : "Type a number";
        };
        input.onblur = () => show();
        remove.onclick = () => set(({ gates }) => gates.toSpliced(index, 1));
        handle.onkeydown = (event) => {
          const step = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -25, PageUp: 25 }[event.key];
          if (!step) return;
          event.preventDefault();
          event.stopPropagation(); // or JupyterLab would move to another cell
          const gate = chosen.gates[index];
          const from = step > 0 ? countUpTo(stops, gate) - 1 : stops.filter((stop) => stop < gate).length;
          move(index, stopAt(from + step * (event.shiftKey ? 10 : 1)));
        };
        input.onkeydown = (event) => {
          if (!["ArrowUp", "ArrowDown"].includes(event.key)) return;
          handle.onkeydown(event);
          input.value = chosen.gates[index];
        };
        return { handle, row, input, output };
      });
    }

    plot.onpointerdown = (event) => {
      const grabbed = controls.findIndex(({ handle }) => handle === event.target);
      if (event.button || event.ctrlKey || (grabbed < 0 && event.pointerType === "touch")) return; // a finger may only be scrolling
      if (!chosen.gates.length) place(0, stopUnder(event));
      const gaps = chosen.gates.map((gate) => Math.abs(along(stops, gate) - along(stops, stopUnder(event))));
      dragged = grabbed < 0 ? gaps.indexOf(Math.min(...gaps)) : grabbed;
      atGrab = specimens.map(({ gates }) => gates);
      event.preventDefault();
      controls[dragged].handle.focus({ preventScroll: true });
      plot.setPointerCapture(event.pointerId);
      if (grabbed < 0) move(dragged, stopUnder(event), atGrab);
    };
    plot.onpointermove = (event) => dragged >= 0 && move(dragged, stopUnder(event), atGrab);
    plot.onpointerup = plot.onpointercancel = () => (dragged = -1);
    part(".add").onclick = () => {
      const count = chosen.gates.length, last = count ? indexOf(Math.max(...chosen.gates)) : 0;
      place(count, stopAt((last + stops.length) / 2));
    };
    part(".undo").onclick = () => set(({ first }) => first, specimens);
    part(".propose").onclick = () => set(({ proposed }) => proposed, specimens);
    part("select")?.addEventListener("change", (event) => choose(event.target.selectedIndex));
    strips.forEach((strip, index) => (strip.onclick = () => (choose(index + 1), plot.scrollIntoView({ block: "nearest" }))));

    const restore = () => {
      const changed = new Map(report?.changed(column));
      for (const one of specimens) one.gates = (changed.get(one.name) ?? changed.get(""))?.map(parseFloat) ?? (report?.changed(column) ? one.proposed : one.first);
      show(true);
    };
    editor.model = model;
    restore();
    report?.listeners.push(restore);
  }

  for (const editor of document.querySelectorAll(".gate-editor")) if (!editor.model) startEditor(editor);
  drawClouds();
})();
