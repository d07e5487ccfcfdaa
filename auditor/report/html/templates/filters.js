// Narrows the findings, their galleries and the review to one class, split or check.
const filters = (() => {
  const PAGE = 32;
  const classes = DATA.targets.flatMap((target, n) => target.classes.map((name, k) => ({ n, k, name })));
  const classTitle = ({ n, name }) => (DATA.targets.length > 1 ? `${DATA.targets[n].name}: ${name}` : name);
  const checks = [...new Set(DATA.findings.map((finding) => finding.check))];
  let wanted = {};
  let most = PAGE;

  function fits(image) {
    const { label, split } = wanted;
    return (!split || image.split === split) && (!label || image.labels[label.n].includes(label.name));
  }

  const isWanted = (finding) => !wanted.check || finding.check === wanted.check;

  // All the flagged images that fit, whether or not the page has them.
  function tallies() {
    const { label, split } = wanted;
    return DATA.tallies.filter(([, own, labels]) => (!split || own === split) && (!label || labels[label.n].includes(label.k)));
  }

  // Each of its cases is a list of rows.
  function queue(findings = DATA.findings.filter(isWanted)) {
    const places = [...new Set(findings.flatMap((finding) => finding.queue))];
    if (findings.length > 1) places.sort((a, b) => a - b);
    return places.map((place) => DATA.queue[place]).filter((rows) => rows.some((row) => fits(IMAGES.get(row))));
  }

  function filterFinding(finding, n, reached) {
    const card = byId(`finding-${n + 1}`);
    const isOpen = !wanted.label && !wanted.split;
    const strips = all(".strips .strip", card);
    for (const strip of strips) {
      const images = all("[data-row]", strip).map((tile) => IMAGES.get(Number(tile.dataset.row)));
      strip.hidden = !isOpen && !images.some(fits);
    }
    const isShown = isOpen || reached.has(n) || strips.some((strip) => !strip.hidden);
    card.hidden = !isWanted(finding) || !isShown;
    card.querySelector("[data-review]")?.toggleAttribute("disabled", !queue([finding]).length);
    return !card.hidden;
  }

  function suspectTile(row) {
    const image = IMAGES.get(row);
    const better = image.suggested[0] ? `, probably ${listed(image.suggested[0])}` : "";
    return makeTile(image, `${DATA.splits.length > 1 ? `${image.split}: ` : ""}${listed(image.labels[0])}${better}`);
  }

  function apply() {
    const rows = [...new Set(queue().flat())].filter((row) => fits(IMAGES.get(row)));
    const fitting = tallies().filter(([findings]) => findings.some((n) => isWanted(DATA.findings[n])));
    const reached = new Set(fitting.flatMap(([findings]) => findings));
    const shown = DATA.findings.filter((finding, n) => filterFinding(finding, n, reached)).length;
    let count = `${shown} of ${counted(DATA.findings.length, "finding")}`;
    if (DATA.queue.length) {
      const flagged = fitting.reduce((sum, tally) => sum + tally[3], 0);
      count += `, ${counted(flagged, "flagged image")}${flagged > rows.length ? ` (${thousands(rows.length)} to review here)` : ""}`;
      byId("suspect-tiles").replaceChildren(...rows.slice(0, most).map(suspectTile));
      byId("more-suspects").hidden = rows.length <= most;
      byId("more-suspects").textContent = `Show more (${thousands(rows.length - most)} left)`;
      byId("suspects").querySelector("[data-review]").disabled = !rows.length;
    }
    byId("filter-count").textContent = count;
    byId("filter-clear").hidden = !Object.values(wanted).some(Boolean);
  }

  function offer(id, key, values, title = (value) => value) {
    const select = byId(id);
    if (!select) return;
    values.forEach((value, n) => select.add(new Option(printable(title(value)), n)));
    select.onchange = () => {
      wanted[key] = values[select.value];
      most = PAGE;
      apply();
      const { top } = select.closest(".filtered").getBoundingClientRect();
      if (top < 0) scrollBy(0, top - 48); // What is left may be above the screen.
    };
  }

  function clear() {
    for (const select of all(".filters select")) select.value = "";
    wanted = {};
    apply();
  }

  if (DATA.findings.length) {
    offer("filter-class", "label", classes, classTitle);
    offer("filter-split", "split", DATA.splits);
    offer("filter-check", "check", checks);
    byId("filter-clear").onclick = clear;
    byId("more-suspects")?.addEventListener("click", () => {
      most += 4 * PAGE;
      apply();
    });
    // The first screen speaks of everything, so it must not lead to something hidden.
    for (const way of all("#overview a, #overview [data-review]")) way.addEventListener("click", clear);
    apply();
  }
  return { queue, classes, classTitle };
})();
