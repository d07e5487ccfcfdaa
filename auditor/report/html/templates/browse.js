// Every image of the dataset, from the review's server, a page at a time.
const browse = DATA.served && (() => {
  const PAGE = 60;
  const { offers } = DATA.served;
  const form = byId("browse-filters");
  const fields = form.elements;
  const options = { label: filters.classes, split: DATA.splits, flag: offers.flags, prediction: offers.predictions, column: offers.columns.map(([name]) => name), order: offers.orders };
  let within = [{}, ""]; // What a lasso, a cell or an image narrows it to, and that in words.
  let rows = [];
  let selected = new Set();
  let start = 0;
  let anchor = 0;
  let turn = 0; // So that a slow answer cannot replace a later one.

  function query() {
    const found = { ...within[0] };
    for (const [name, values] of Object.entries(options)) found[name] = values[fields[name].value];
    for (const name of ["least", "most"]) found[name] = fields[name].value ? fields[name].value / 100 : undefined;
    return { ...found, value: fields.value.value || undefined };
  }

  async function search() {
    const own = ++turn;
    const values = offers.columns[fields.column.value]?.[1];
    byId("browse-values").replaceChildren(...(values ?? []).map((value) => new Option("", value)));
    fields.value.parentElement.hidden = !values;
    const found = await ask("find", query());
    if (own !== turn) return;
    [rows, selected] = [found, new Set()];
    await turnTo(0);
  }

  async function turnTo(first) {
    const own = ++turn;
    const images = await loadImages(rows.slice(first, first + PAGE));
    if (own !== turn) return;
    start = first;
    byId("browse-tiles").replaceChildren(...images.map((image, n) => selectable(image, first + n)));
    update();
  }

  function selectable(image, place) {
    const guess = image.confidence === null ? "" : `, predicted ${image.prediction || "none"} (${percent(image.confidence)})`;
    const doubt = image.chance >= 0.05 ? `, ${percent(image.chance)} likely wrong` : "";
    const tile = makeTile(image, listed(image.labels[0]) + guess + doubt);
    const box = Object.assign(make("input"), { type: "checkbox", ariaLabel: `Select ${printable(image.path)}` });
    box.onclick = ({ shiftKey }) => {
      const [from, to] = shiftKey ? [Math.min(anchor, place), Math.max(anchor, place)] : [place, place];
      for (const row of rows.slice(from, to + 1)) selected[box.checked ? "add" : "delete"](row);
      anchor = place;
      update();
    };
    tile.append(box);
    return tile;
  }

  function update() {
    const shown = rows.length > PAGE ? `${thousands(start + 1)} to ${thousands(Math.min(start + PAGE, rows.length))} of ` : "";
    const parts = [shown + counted(rows.length, "image"), within[1], selected.size && `${thousands(selected.size)} selected`];
    byId("browse-count").textContent = printable(parts.filter(Boolean).join(", "));
    byId("browse-all").textContent = selected.size ? "Select none" : `Select all ${thousands(rows.length)}`;
    for (const action of ["keep", "relabel", "drop"]) byId(`browse-${action}`).disabled = !selected.size;
    byId("browse-undo").disabled = !choices.canUndo();
    byId("browse-back").disabled = !start;
    byId("browse-next").disabled = start + PAGE >= rows.length;
    for (const tile of byId("browse-tiles").children) tile.querySelector("input").checked = selected.has(Number(tile.dataset.row));
  }

  async function decide(choose) {
    const chosen = [...selected];
    selected = new Set();
    byId("browse-picker").hidden = true;
    const images = await loadImages(chosen);
    const open = images.filter((image) => !choices.of(image));
    // "Select all, keep" means the rest.
    choices.set((open.length ? open : images).map((image) => [image, choose(image)]));
    const spared = open.length && images.length - open.length;
    if (spared) tell(`${counted(spared, "earlier choice")} stayed`, "To change those, select only images that have a choice.");
  }

  function pick() {
    const n = filters.classes[fields.label.value]?.n ?? 0;
    byId("browse-picker").hidden = !byId("browse-picker").hidden;
    showPicker(byId("browse-picker"), DATA.targets[n], [], (names) => decide((image) => deciding.relabelled(image, [[n, names]])));
  }

  function only(narrowing, words) {
    for (const field of all("select, input", form)) field.value = "";
    within = [narrowing, words];
    search().then(() => byId("browse").scrollIntoView());
  }

  const review = (row) => viewer.open(rows.map((one) => [one]), Math.max(0, rows.indexOf(row)));

  for (const [name, values] of Object.entries(options)) {
    values.forEach((value, n) => fields[name].add(new Option(printable(name === "label" ? filters.classTitle(value) : value), n)));
    fields[name].parentElement.hidden = !values.length;
  }
  fields.least.parentElement.hidden = !offers.confidence;
  form.onchange = search;
  form.onsubmit = (event) => event.preventDefault();
  form.onreset = () => only({}, "");
  byId("browse-review").onclick = () => review(rows[start]);
  byId("browse-all").onclick = () => ((selected = new Set(selected.size ? [] : rows)), update());
  byId("browse-keep").onclick = () => decide(deciding.kept);
  byId("browse-drop").onclick = () => decide(() => deciding.DROP);
  byId("browse-relabel").onclick = pick;
  byId("browse-undo").onclick = (event) => event.detail > 1 || choices.undo();
  byId("browse-back").onclick = () => turnTo(start - PAGE).then(() => byId("browse").scrollIntoView());
  byId("browse-next").onclick = () => turnTo(start + PAGE).then(() => byId("browse").scrollIntoView());
  for (const cell of all(".matrix [data-rows]")) cell.onclick = () => only({ rows: cell.dataset.rows.split(" ").map(Number) }, cell.ariaLabel);
  document.addEventListener("choices", update);
  search();
  return { only, review };
})();
