// One case at a time, with the keys that decide it. A case is a list of rows: an image, or copies.
const viewer = (() => {
  const dialog = byId("viewer");
  const picker = byId("viewer-picker");
  const hasSeveral = DATA.targets.length > 1;
  const KEYS = { arrowleft: "←", arrowright: "→", backspace: "⌫" };
  let cases = [];
  let place = 0; // One past the last is the closing screen.
  let actions = []; // Each a key, its words, and what it does; one that does nothing is disabled.

  const imagesOf = (rows) => rows.map((row) => IMAGES.get(row));
  // A member's new label does not settle whether its copies stay.
  const settles = (choice) => choice && (choice.action !== "relabel" || choice.held);
  function isDecided(rows) {
    const images = imagesOf(rows);
    const made = images.map((image) => image && choices.of(image));
    const isConflict = new Set(images.map((image) => JSON.stringify(image?.labels))).size > 1;
    return made.some(rows.length === 1 || isConflict ? Boolean : settles);
  }

  function go(step) {
    place = Math.max(0, Math.min(cases.length === 1 ? 0 : cases.length, place + step));
    show();
  }

  function decide(chosen, step = 1) {
    const [list, at] = [cases, place];
    choices.set(chosen, () => dialog.open && open(list, at));
    go(step);
  }

  function pick(image, n) {
    const target = DATA.targets[n];
    const chosen = new Map(Object.entries(choices.of(image)?.labels ?? {})).get(target.name);
    dialog.classList.add("picking");
    picker.hidden = false;
    showPicker(picker, target, chosen ?? image.labels[n], (names) => {
      decide([[image, deciding.relabelled(image, [[n, names]])]], hasSeveral ? 0 : 1); // Another target may be wrong too.
    });
  }

  function forImage(image) {
    const suggested = [...image.suggested.entries()].filter(([, names]) => names);
    const suggestion = suggested.map(([, names]) => listed(names)).join("; ");
    return [
      ["k", "Keep", () => decide([[image, deciding.kept(image)]])],
      ["s", suggestion ? `Relabel as ${suggestion}` : "No suggestion", suggestion && (() => decide([[image, deciding.relabelled(image, suggested)]]))],
      ...DATA.targets.map(({ name }, n) => [n ? String(n + 1) : "r", hasSeveral ? `Relabel ${name}…` : "Relabel…", () => pick(image, n)]),
      ["d", "Drop", () => decide([[image, deciding.DROP]])],
    ];
  }

  function reason([n, own]) {
    const check = make("span", "check-id", DATA.findings[n].check);
    return make("p", "reason", check, own || all(`#finding-${n + 1} > h3`)[0].textContent);
  }

  function facts(image) {
    const choice = choices.of(image);
    const lines = [
      ...DATA.targets.map(({ name }, n) => [hasSeveral ? name : "Label", listed(image.labels[n])]),
      ["Split", image.split],
      ["Prediction", image.prediction + (image.confidence === null ? "" : ` (${percent(image.confidence)})`)],
      ["Label is wrong", image.chance !== null && `${percent(image.chance)} chance`],
      ["Your choice", choice && choices.describe(choice)],
    ].filter(([, value]) => value);
    const terms = lines.flatMap(([term, value]) => [make("dt", "", term), make("dd", "", value)]);
    return [make("p", "path", image.path), make("dl", "", ...terms), ...image.reasons.map(reason)];
  }

  function member(image) {
    const alone = makeButton("button", () => detour(image.row), "Decide alone");
    const title = make("b", "", `${image.split}: ${image.labels.map(listed).join("; ")}`);
    const card = make("div", "member", zoomable(pictureOf(image, "original")), make("p", "", title, alone), make("p", "path", image.path));
    card.dataset.row = image.row;
    showChoice(card);
    return card;
  }

  function aboutGroup(images) {
    const differ = (of) => new Set(images.map(of)).size > 1;
    const what = differ(({ hash }) => hash) ? "images that match" : "identical files";
    const how = [differ(({ split }) => split) && "in different splits", differ(({ labels }) => JSON.stringify(labels)) && "with different labels"];
    const more = images.length > DATA.members ? ` The first ${DATA.members} are shown, and a choice is for all.` : "";
    return [make("p", "", `${[`${images.length} ${what}`, ...how.filter(Boolean)].join(", ")}.${more}`)];
  }

  function closingWords() {
    const left = cases.filter((rows) => !isDecided(rows)).length;
    const offered = new Set(DATA.queue.flat()).size;
    const rest = `This list has ${thousands(offered)} of ${thousands(DATA.flagged)} flagged images. ${DATA.served ? "Browse" : "audit review"} has them all.`;
    return [
      make("h3", "", left ? `That was the last one; you skipped ${thousands(left)}.` : "All done."),
      make("p", "", left < cases.length && `${DATA.served ? "Now" : "Export your decisions, and"} audit fix will apply them to a copy of the dataset.`),
      make("p", "note", DATA.flagged > offered && rest),
    ];
  }

  function draw(title, pictures, lines) {
    const button = ([key, name, act]) =>
      !key ? make("span") : Object.assign(makeButton("button", act, make("kbd", "", KEYS[key] ?? key.toUpperCase()), ` ${name}`), { disabled: !act, title: printable(name) });
    picker.hidden = true;
    dialog.className = pictures.length > 1 ? "group" : "";
    byId("viewer-place").textContent = title;
    byId("viewer-picture").replaceChildren(...pictures);
    byId("viewer-facts").replaceChildren(...lines);
    byId("viewer-near").replaceChildren();
    byId("viewer-actions").replaceChildren(...actions.map(button));
    if (!dialog.open) dialog.showModal();
    dialog.focus();
  }

  async function showAlike(image) {
    const canAsk = DATA.served?.offers.alike;
    const near = canAsk ? await loadImages((await ask("find", { like: image.row, limit: 7 })).slice(1)) : imagesOf(image.near ?? []);
    if (cases[place]?.length !== 1 || cases[place][0] !== image.row || !near.length) return;
    const more = canAsk && makeButton("button", () => (dialog.close(), browse.only({ like: image.row }, `most like ${image.path} first`)), "Find more");
    byId("viewer-near").replaceChildren(make("p", "note", "Most alike ", more), make("div", "tiles", ...near.map((one) => makeTile(one))));
  }

  function show() {
    const rows = cases[place];
    const undo = ["u", "Undo", choices.canUndo() && choices.undo];
    const back = ["arrowleft", "Back", place > 0 && (() => go(-1))];
    if (!rows) {
      actions = [["e", DATA.served ? "Show the command" : "Export", DATA.served ? showCommand : exportDecisions], undo, back];
      return draw("The end", [make("span", "no-picture", "✓")], closingWords());
    }
    if (!rows.every((row) => IMAGES.has(row))) {
      actions = [];
      return loadImages(cases.slice(place, place + 50).flat()).then(show);
    }
    const images = imagesOf(rows);
    const offers = () => deciding.forGroup(images).map(([key, name, chosen]) => [key, name, chosen && (() => decide(chosen))]);
    const clear = ["backspace", "Clear", images.some(choices.of) && (() => decide(images.map((image) => [image, null]), 0))];
    const next = ["arrowright", isDecided(rows) ? "Next" : "Skip", cases.length > 1 && (() => go(1))];
    const canDecide = DATA.targets.length && images[0].hash;
    const own = canDecide ? (rows.length > 1 ? offers() : forImage(images[0])) : [];
    const gaps = Array(own.length && Math.max(0, DATA.targets.length + 3 - own.length)).fill([]); // So the rest stay in place.
    actions = [...own, ...gaps, ...(canDecide ? [undo, clear] : []), back, next];
    const title = cases.length > 1 ? `${thousands(place + 1)} of ${thousands(cases.length)}` : "";
    if (rows.length > 1) return draw(title, images.slice(0, DATA.members).map(member), aboutGroup(images));
    draw(title, [zoomable(pictureOf(images[0], "original"))], facts(images[0]));
    showAlike(images[0]).catch(() => {}); // A choice that cannot be saved says more.
  }

  function open(list, start = 0) {
    [cases, place] = [list, start];
    if (cases.length) show();
  }

  // It joins the list, so that the review goes on from where it was.
  const detour = (row) => open([...cases.slice(0, place), [row], ...cases.slice(place)], place);

  function enlarge(tile) {
    if (!tile.dataset.row) {
      // A picture that the audit made, which is no file of the dataset.
      [cases, actions] = [[], []];
      return draw("", [zoomable(tile.firstElementChild.cloneNode())], [make("p", "", tile.querySelector(".caption")?.textContent)]);
    }
    const row = Number(tile.dataset.row);
    if (tile.closest("dialog")) return detour(row);
    if (tile.closest("#browse")) return browse.review(row);
    const finding = DATA.findings[tile.closest(".finding")?.id.split("-")[1] - 1];
    const list = tile.closest("#suspects") ? filters.queue() : finding ? filters.queue([finding]) : [];
    const start = list.findIndex((rows) => rows.includes(row));
    return start < 0 ? open([[row]]) : open(list, start);
  }

  dialog.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    const whilePicking = key === "escape" ? show : null;
    const act = picker.hidden ? actions.find(([each]) => each === key)?.[2] : whilePicking;
    if (!act) return;
    event.preventDefault();
    if (!event.repeat || key.startsWith("arrow")) act(); // A held key must not drop a dozen images.
  });
  for (const type of ["click", "keydown"]) {
    document.addEventListener(type, (event) => {
      const tile = !event.target.matches?.("input") && event.target.closest?.(".tiles .tile");
      if (tile && (type === "click" ? event.detail < 2 : event.key === "Enter")) enlarge(tile);
    });
  }
  for (const button of all("[data-review]")) {
    button.addEventListener("click", async () => {
      if (DATA.served) await choices.settled();
      const list = filters.queue(button.dataset.review.match(/\d+/g)?.map((number) => DATA.findings[number - 1]));
      open(list, Math.max(0, list.findIndex((rows) => !isDecided(rows))));
    });
  }
  return { open };
})();
