// Chooses classes of one target from the keyboard, however many there are.
function showPicker(root, target, current, done) {
  const MOST = 50;
  const picked = new Set(target.multilabel ? current : []);
  const input = Object.assign(make("input"), { placeholder: "Type to find a class", ariaLabel: "Class" });
  const list = make("div", "options");
  const summary = make("p", "note");
  let matches = [];
  let place = 0;

  const save = () => done(target.classes.filter((name) => picked.has(name)));

  function search() {
    const query = input.value.toLowerCase();
    const folded = (name) => printable(name).toLowerCase();
    const distance = (name) => (folded(name) === query ? -1 : folded(name).indexOf(query));
    matches = target.classes.filter((name) => folded(name).includes(query));
    matches.sort((a, b) => distance(a) - distance(b));
    place = 0;
    draw();
  }

  function choose(name) {
    if (!target.multilabel) return done([name]);
    if (!picked.delete(name)) picked.add(name);
    input.select();
    input.focus();
    draw();
  }

  function draw() {
    const option = (name, n) =>
      makeButton(n === place ? "current" : "", () => choose(name), picked.has(name) && "✓ ", name);
    list.replaceChildren(...matches.slice(0, MOST).map(option));
    if (matches.length > MOST) list.append(make("p", "note", `${thousands(matches.length - MOST)} more: keep typing.`));
    if (!matches.length) list.append(make("p", "note", "No such class."));
    list.children[place]?.scrollIntoView({ block: "nearest" });
    summary.textContent = target.multilabel
      ? `Enter ticks or unticks. Chosen: ${printable(listed([...picked]))}`
      : "↑ ↓ to move, Enter to choose.";
  }

  input.oninput = search;
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || (!step && event.key !== "Enter")) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.repeat && !step) return; // A held key would answer for the next image too.
    if (step) {
      place = Math.max(0, Math.min(place + step, matches.length - 1, MOST - 1));
      draw();
    } else if (event.shiftKey && target.multilabel) save();
    else if (matches.length) choose(matches[place]);
  };
  const saver = target.multilabel && makeButton("button primary", save, "Save ", make("kbd", "", "Shift Enter"));
  const title = DATA.targets.length > 1 && make("b", "", target.name);
  root.replaceChildren(make("div", "picker", title, input, list, summary, saver));
  search();
  input.focus();
}
