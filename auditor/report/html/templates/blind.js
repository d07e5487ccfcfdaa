// A person labels a random sample without seeing the labels, and learns their accuracy.
{
  const stage = byId("blind-stage");
  const sample = DATA.blind.map((row) => IMAGES.get(row));
  const key = `blind:${DATA.key}`;
  const known = JSON.stringify(sample.map(({ hash, label }) => [hash.slice(0, 8), label]));
  let verdicts = storage.read(key)?.known === known ? storage.read(key).verdicts : [];

  function answer(given) {
    verdicts = given;
    storage.write(key, { known, verdicts });
    next();
  }

  // Wilson's 95% interval, which stays sensible for few answers and near 100%.
  function interval(share, size, z = 1.96) {
    const centre = share + (z * z) / (2 * size);
    const half = z * Math.sqrt((share * (1 - share)) / size + (z * z) / (4 * size * size));
    return [centre - half, centre + half].map((end) => Math.max(0, end / (1 + (z * z) / size)));
  }

  function score() {
    const right = verdicts.filter(Boolean).length;
    const [low, high] = interval(right / verdicts.length, verdicts.length).map(percent);
    const missed = sample.filter((_, n) => verdicts[n] === false);
    
    byId("blind-place").textContent = "Your result";
    byId("blind-stop").hidden = true;
    stage.replaceChildren(
      make(
        "div",
        "result",
        make("h3", "", `Your accuracy is ${percent(right / verdicts.length)} (95% interval: ${low} to ${high}).`),
        make("p", "", `You agreed with ${right} of ${counted(verdicts.length, "label")}. ${DATA.served ? "A" : "You saw thumbnails, and a"} label may itself be wrong, so a careful person would do somewhat better.`),
        missed.length && make("p", "note", "Where you disagreed, with the dataset's label"),
        make("div", "missed", ...missed.map((image) => makeTile(image))),
        makeButton("button", () => answer([]), "Start again"),
      ),
    );
    byId("blind").focus();
  }

  function next() {
    const image = sample[verdicts.length];
    byId("blind-back").disabled = !verdicts.length;
    if (!image) return score();
    const side = make("div");
    byId("blind-place").textContent = `${verdicts.length + 1} of ${sample.length}: what is this?`;
    byId("blind-stop").hidden = !verdicts.length;
    stage.replaceChildren(zoomable(pictureOf(image, "original")), side);
    showPicker(side, DATA.targets[0], [], (names) => answer([...verdicts, sameClasses(names, image.labels[0])]));
  }

  byId("blind-back").onclick = () => answer(verdicts.slice(0, -1));
  byId("blind-stop").onclick = score;
  byId("by-eye")?.toggleAttribute("hidden", !sample.length);
  byId("blind-start")?.addEventListener("click", () => {
    byId("blind").showModal();
    next();
  });
}
