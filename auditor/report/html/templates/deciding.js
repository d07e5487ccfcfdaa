// What can be decided. An offer is a key, its words, and the choice for each image.
const deciding = (() => {
  const KEEP = { action: "keep" };
  const DROP = { action: "drop" };
  const SPLITS = ["train", "val", "test"];
  const earlier = (image) => (choices.of(image)?.action === "relabel" ? choices.of(image).labels : {});

  // `changes` pairs targets' numbers with classes. The other targets keep what was chosen before.
  function relabelled(image, changes) {
    const labels = new Map(Object.entries(earlier(image)));
    for (const [n, names] of changes) {
      if (sameClasses(names, image.labels[n])) labels.delete(DATA.targets[n].name);
      else labels.set(DATA.targets[n].name, names);
    }
    // The same label again says that it is right, and not that a copy must stay.
    if (!labels.size) labels.set(DATA.targets[0].name, image.labels[0]);
    return { action: "relabel", labels: Object.fromEntries(labels) };
  }

  // With several targets, it keeps the labels that were not changed.
  function kept(image) {
    const isChanged = DATA.targets.some(({ name }, n) => !sameClasses(earlier(image)[name] ?? image.labels[n], image.labels[n]));
    return DATA.targets.length > 1 && isChanged ? { action: "relabel", labels: earlier(image) } : KEEP;
  }

  // A choice for a group leaves what was decided of its members' labels, and of other drops.
  const isDropped = (image) => choices.of(image)?.action === "drop";
  const isRelabelled = (image) => choices.of(image)?.action === "relabel";

  function forGroup(images) {
    const held = (image) => {
      const twins = images.filter(({ hash, label }) => hash === image.hash && label === image.label);
      const source = [image, ...twins].find(isRelabelled);
      return source ? { action: "relabel", labels: earlier(source), held: true } : KEEP;
    };
    const each = (choose) => images.map((image) => [image, choose(image)]);
    const labelled = images.filter(({ labels }) => labels.some((names) => names.length));
    const versions = [...new Map(labelled.map((image) => [JSON.stringify(image.labels), image.labels])).values()];
    const last = SPLITS.findLast((split) => images.some((image) => image.split === split));
    const before = images.filter(({ split }) => split !== last);
    const extra = before.length ? before : images.slice(1);
    const where = before.length ? `${thousands(extra.length)} from ${[...new Set(before.map(({ split }) => split))].join(" and ")}` : "all but the first";
    const stays = (image) => {
      const source = [image, ...extra].find(isRelabelled); // The label is the picture's.
      if (isDropped(image)) return DROP;
      return source ? { action: "relabel", labels: earlier(source) } : choices.of(image) ? KEEP : null;
    };
    const same = ["s", `The same: drop ${where}`, each((image) => (extra.includes(image) ? DROP : stays(image)))];
    const right = versions.slice(0, 9).map((labels, n) => [
      String(n + 1),
      `${labels.map(listed).join("; ")} is right`,
      each((image) => (isDropped(image) ? DROP : relabelled(image, [...labels.entries()]))),
    ]);
    const areEqual = images.every(({ hash }) => hash === images[0].hash);
    return [
      ...(versions.length > 1 ? right : [same]),
      ["x", "Different pictures", !areEqual && each((image) => (isDropped(image) && !extra.includes(image) ? DROP : { ...held(image), distinct: true }))],
      ["k", "Keep them all", each(held)],
    ];
  }

  return { DROP, relabelled, kept, forGroup };
})();
