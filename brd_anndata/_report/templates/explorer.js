// The table of all genes, its volcano plot, and the dialog of one gene.
// Names come from the user's data: they reach the page as text nodes or through DataTables' text renderer.
(async () => {
  const getElement = (id) => document.getElementById(id);
  const readJson = (id) => JSON.parse(getElement(id).textContent);
  const data = readJson("gene-data"), pointsByContrast = readJson("sample-data");
  const SIGNIFICANT = 1, RELEVANT = 2, LISTED = 4;
  const UP_COLOR = "#c24e00", DOWN_COLOR = "#1f5f99";
  const LEVEL_COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222"];
  const MAX_LOG_P = 300, MAX_LABELLED_ROWS = 3, MAX_DIALOG_CONTRASTS = 100;

  // Data and formatting

  function decodeFloats(text) {
    const binary = atob(text), bytes = new Uint8Array(binary.length);
    for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
    return new Float32Array(bytes.buffer);
  }

  function getColumns(contrast) {
    const decodeColumn = ([name, text]) => [name, decodeFloats(text)];
    return (contrast.decoded ??= Object.fromEntries(Object.entries(contrast.columns).map(decodeColumn)));
  }

  function buildRow(contrast, position) {
    const row = { position }, columns = getColumns(contrast);
    for (const name in columns) row[name] = columns[name][position];
    row.name = data.genes[row.gene];
    row.identifier = data.identifiers?.[row.gene] ?? "";
    return row;
  }

  const threeDigits = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
  const formatNumber = (value) =>
    !Number.isFinite(value) ? "–" : !value ? "0" : Math.abs(value) < 1e-4 ? value.toExponential(2) : threeDigits.format(value);
  const formatInterval = (row) => `${formatNumber(row.low)} to ${formatNumber(row.high)}`;
  const formatStatus = ({ flags }) =>
    flags & LISTED ? "listed" : flags & RELEVANT ? "relevant" : flags & SIGNIFICANT ? "significant" : "";

  function formatPValue({ logP }) {
    const value = 10 ** -logP;
    return logP >= MAX_LOG_P ? "<1e-300" : value < 1e-4 ? value.toExponential(1) : String(+value.toPrecision(2));
  }

  function createElement(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  function createTable(headers, rows) {
    const createRow = (tag, values) => createElement("tr", {}, ...values.map((v) => createElement(tag, {}, v)));
    const body = createElement("tbody", {}, ...rows.map((values) => createRow("td", values)));
    const table = createElement("table", {}, createElement("thead", {}, createRow("th", headers)), body);
    return createElement("div", { className: "scroll" }, table);
  }

  // Plots. Bokeh would parse a string as TeX, so axis titles and labels are PlainText.

  const createPlainText = (text) => new Bokeh.PlainText({ text });

  function createFigure(xTitle, yTitle, height) {
    const figure = Bokeh.Plotting.figure({ height, sizing_mode: "stretch_width", tools: "", outline_line_color: null });
    figure.toolbar.logo = null;
    figure.context_menu = null;
    figure.xaxis.axis_label = createPlainText(xTitle);
    figure.yaxis.axis_label = createPlainText(yTitle);
    figure.axis.axis_label_text_font_style = "normal";
    figure.grid.visible = false;
    return figure;
  }

  function createSource(columns) {
    return new Bokeh.ColumnDataSource({ data: columns });
  }

  // Bokeh draws asynchronously, so each replacement waits for the previous one.
  let pendingDrawing = Promise.resolve();
  function showFigure(figure, element) {
    pendingDrawing = pendingDrawing.then(() => {
      for (const view of Bokeh.index.roots) if (element.contains(view.el)) view.remove();
      return figure && Bokeh.Plotting.show(figure, element);
    });
  }

  // The dialog of one gene

  function createSamplePlot(points, values) {
    const { levels, codes, names, variableName } = points;
    // Evenly spread instead of random, so that the plot is reproducible.
    const x = points.x ?? codes.map((code, index) => code + 0.4 * (((index * 0.618 + 0.5) % 1) - 0.5));
    const figure = createFigure(variableName ?? "", points.valueName, 280);
    const color = codes.map((code) => LEVEL_COLORS[code % LEVEL_COLORS.length]);
    const source = createSource({ x, y: values, color, name: names, level: codes.map((code) => levels[code]) });
    const style = { source, color: { field: "color" }, size: values.length > 60 ? 5 : 9, alpha: 0.75 };
    figure.scatter({ field: "x" }, { field: "y" }, style);
    figure.add_tools(new Bokeh.HoverTool({ tooltips: [["name", "@name"], ["group", "@level"], ["value", "@y"]] }));
    figure.toolbar_location = null;
    if (!points.x) {
      figure.x_range = new Bokeh.Range1d({ start: -0.6, end: levels.length - 0.4 });
      figure.xaxis.ticker = new Bokeh.FixedTicker({ ticks: [...levels.keys()] });
      figure.xaxis.major_label_overrides = new Map(levels.map((name, code) => [code, createPlainText(name.slice(0, 28))]));
      figure.xaxis.major_label_text_font_size = "13px";
      figure.xaxis.major_label_orientation = levels.length > 3 ? 0.8 : 0;
    }
    return figure;
  }

  function describeSamples(points, values) {
    const { levels, codes, names, x, variableName, unit, totalCount } = points;
    const count = names.length < totalCount ? `a random ${names.length} of the ${totalCount}` : `all ${totalCount}`;
    const headers = ["Name", "Group", ...(x ? [variableName] : []), "Value"];
    const rows = names.map((name, index) => [
      name, levels[codes[index]], ...(x ? [formatNumber(x[index])] : []), formatNumber(values[index]),
    ]);
    const summary = createElement("summary", {}, `The values of ${count} ${unit}, not adjusted for covariates`);
    return createElement("details", {}, summary, createTable(headers, rows));
  }

  function openGene(gene, contrastIndex) {
    const contrast = data.contrasts[contrastIndex], points = pointsByContrast[contrastIndex];
    const others = data.contrasts.slice(0, MAX_DIALOG_CONTRASTS).filter((other) => other !== contrast);
    const rows = [contrast, ...others].flatMap((each) => {
      const position = getColumns(each).gene.indexOf(gene);
      if (position < 0) return [];
      const row = buildRow(each, position);
      return [[each.title, formatNumber(row.effect), formatInterval(row), formatPValue(row), formatStatus(row)]];
    });
    const index = points?.genes.indexOf(gene) ?? -1, count = points?.names.length;
    const values = index < 0 ? null : decodeFloats(points.values).slice(index * count, (index + 1) * count);
    getElement("gene-name").textContent = data.genes[gene];
    getElement("gene-context").textContent = [data.identifiers?.[gene], contrast.title].filter(Boolean).join(" · ");
    getElement("gene-without-values").hidden = Boolean(values);
    getElement("gene-details").replaceChildren(
      ...(values ? [describeSamples(points, values)] : []),
      createTable(["Contrast", contrast.effectName, "95% interval", "Adjusted p", "Status"], rows),
    );
    getElement("gene-dialog").showModal();
    showFigure(values && createSamplePlot(points, values), getElement("gene-plot"));
  }

  // The volcano plot and the table of one contrast

  function createVolcano(contrast, rows, { onSelect, onTap }) {
    const figure = createFigure(contrast.effectName, "−log10 adjusted p", 400);
    // Later points are drawn on top.
    const ordered = rows.toReversed(), getValues = (getValue) => ordered.map(getValue);
    const source = createSource({
      x: getValues((row) => row.effect),
      y: getValues((row) => row.logP),
      name: getValues((row) => row.name),
      size: getValues(({ flags }) => (flags & LISTED ? 7 : flags & RELEVANT ? 5 : 3)),
      color: getValues(({ flags, effect }) =>
        flags & (RELEVANT | LISTED) ? (effect < 0 ? DOWN_COLOR : UP_COLOR) : flags ? "#8a8a8a" : "#cfcfcf"),
    });
    const [x, y] = [{ field: "x" }, { field: "y" }];
    const style = { source, size: { field: "size" }, fill_color: { field: "color" }, line_color: null };
    const renderers = [figure.scatter(x, y, style)];
    const ringSource = createSource({ x: [], y: [], label: [] });
    figure.scatter(x, y, { source: ringSource, size: 12, fill_color: null, line_color: "#222222" });
    const labelStyle = { y_offset: -8, text_align: "center", text_font_size: "12px", text_color: "#222222" };
    figure.text(x, y, { field: "label" }, { source: ringSource, ...labelStyle });
    const thresholds = contrast.threshold === null ? [] : [contrast.threshold, -contrast.threshold];
    for (const location of thresholds.slice(0, contrast.isSigned ? 2 : 1)) {
      figure.add_layout(new Bokeh.Span({ location, dimension: "height", line_dash: "dashed", line_color: "#8a8a8a" }));
    }
    const boxSelect = new Bokeh.BoxSelectTool({ renderers, persistent: true });
    const callback = { execute: (_, { source: { inspected } }) => onTap(ordered[Math.max(...inspected.indices)]) };
    figure.add_tools(
      new Bokeh.HoverTool({ renderers, tooltips: "@name", limit: 3, visible: false }),
      new Bokeh.TapTool({ renderers, behavior: "inspect", callback, visible: false }),
      boxSelect, new Bokeh.BoxZoomTool(), new Bokeh.ResetTool(),
    );
    // On a touch screen, dragging scrolls the page.
    figure.toolbar.active_drag = matchMedia("(pointer: coarse)").matches ? null : boxSelect;
    figure.toolbar_location = "above";
    source.selected.properties.indices.change.connect(() =>
      onSelect(new Set(Array.from(source.selected.indices, (index) => ordered[index]))));

    function markRows(marked) {
      ringSource.data = {
        x: marked.map((row) => row.effect),
        y: marked.map((row) => row.logP),
        label: marked.map((row) => (marked.length > MAX_LABELLED_ROWS ? "" : row.name)),
      };
    }
    return { figure, markRows };
  }

  function listTableColumns(contrast) {
    const escapeText = DataTable.util.escapeHtml;
    const defineNumber = (title, name, format = (row) => formatNumber(row[name])) => ({
      title: escapeText(title),
      data: name,
      type: "num",
      orderSequence: ["desc", "asc", ""],
      render: (value, type, row) => (type === "display" ? escapeText(format(row)) : value),
    });
    const renderName = (name, type) =>
      type === "display" ? `<button class="gene">${escapeText(name)}</button>` : name;
    return [
      { title: "Gene", data: "name", type: "string", render: renderName },
      defineNumber(contrast.effectName, "effect"),
      { ...defineNumber("95% interval", "low", formatInterval), orderable: false },
      defineNumber("Adjusted p", "logP", formatPValue),
      ...Object.entries(contrast.sides).map(([side, name]) => defineNumber(`Mean, ${name}`, side)),
      defineNumber("Status", "flags", formatStatus),
      defineNumber("Rank", "rank", (row) => String(row.rank)),
    ];
  }

  let table, selectedRows;
  const getContrastIndex = () => getElement("contrast").selectedIndex;

  function showContrast() {
    const contrast = data.contrasts[getContrastIndex()];
    const rows = Array.from(getColumns(contrast).gene, (_, position) => buildRow(contrast, position));
    const { figure, markRows } = createVolcano(contrast, rows, {
      onSelect: (selection) => { selectedRows = selection; filterTable(); },
      onTap: (row) => openGene(row.gene, getContrastIndex()),
    });
    selectedRows = new Set();
    getElement("clear-box").onclick = () => figure.reset.emit();
    getElement("direction").disabled = !contrast.isSigned;
    table?.destroy();
    getElement("gene-table").replaceChildren();
    table = new DataTable(getElement("gene-table"), {
      data: rows,
      columns: listTableColumns(contrast),
      columnDefs: [{ targets: "_all", searchable: false }],
      order: [],
      autoWidth: false,
      pageLength: 12,
      layout: { topStart: null, topEnd: null, bottomEnd: { paging: { type: "simple" } } },
      language: {
        info: "_START_ to _END_ of _TOTAL_ genes", infoEmpty: "", infoFiltered: "",
        zeroRecords: "No gene matches.", emptyTable: "No gene to show.",
        paginate: { previous: "Previous", next: "Next" },
      },
      drawCallback() { markRows(this.api().rows({ page: "current" }).data().toArray()); },
    });
    filterTable();
    showFigure(figure, getElement("volcano"));
  }

  function filterTable() {
    const words = getElement("search").value.toLowerCase().split(/[\s,;]+/).filter(Boolean);
    const flag = Number(getElement("status").value);
    const sign = getElement("direction").disabled ? 0 : Number(getElement("direction").value);
    const hasWord = (row) => words.some((word) => `${row.name} ${row.identifier}`.toLowerCase().includes(word));
    const isShown = (_, row) =>
      (!flag || row.flags & flag) && (!sign || Math.sign(row.effect) === sign) &&
      (!selectedRows.size || selectedRows.has(row)) && (!words.length || hasWord(row));
    getElement("clear-box").hidden = !selectedRows.size;
    table.search.fixed("controls", isShown).draw();
  }

  function saveTable() {
    const contrast = data.contrasts[getContrastIndex()], sides = Object.entries(contrast.sides);
    // As in genes.tsv, text that a spreadsheet would evaluate gets an apostrophe.
    const quoteText = (text) => `"${text.replace(/^(\s*[=+\-@]|[\t\r])/, "'$1").replaceAll('"', '""')}"`;
    const formatField = (value) =>
      typeof value === "string" ? quoteText(value) : Number.isFinite(value) ? +value.toPrecision(5) : "";
    const rows = table.rows({ search: "applied", order: "applied" }).data().toArray().map((row) => [
      contrast.title, row.name, row.identifier || row.name, row.effect, row.low, row.high, 10 ** -row.logP,
      ...sides.map(([side]) => row[side]), formatStatus(row), row.rank,
    ]);
    const header = [
      "contrast", "gene", "identifier", contrast.effectName, "lower bound", "upper bound", "adjusted p",
      ...sides.map(([, name]) => `mean, ${name}`), "status", "rank",
    ];
    // Excel needs the byte order mark to read UTF-8.
    const text = "\ufeff" + [header, ...rows].map((row) => row.map(formatField).join(",") + "\r\n").join("");
    const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    createElement("a", { href, download: "genes.csv" }).click();
  }

  const moduleBlob = new Blob([readJson("table-module")], { type: "text/javascript" });
  const { default: DataTable } = await import(URL.createObjectURL(moduleBlob));
  document.documentElement.classList.add("interactive");
  for (const button of document.querySelectorAll("button[data-gene]")) {
    button.disabled = false;
    button.addEventListener("click", () => openGene(Number(button.dataset.gene), Number(button.dataset.contrast)));
  }
  getElement("gene-table").addEventListener("click", ({ target }) => {
    if (target.matches("button.gene")) openGene(table.row(target.closest("tr")).data().gene, getContrastIndex());
  });
  getElement("contrast").addEventListener("change", showContrast);
  for (const id of ["search", "status", "direction"]) getElement(id).addEventListener("input", filterTable);
  getElement("save").addEventListener("click", saveTable);
  showContrast();
})();
