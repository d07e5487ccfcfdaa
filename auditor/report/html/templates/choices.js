// The reviewer's decisions, as `audit fix` reads them. The server keeps them, or else the browser.
// A change is a pair: the decision that this page saw, and what replaces it. Either may be null.
const choices = (() => {
  const key = `decisions:${DATA.key}`;
  const history = [];
  let byHash = new Map();
  let version = "";
  let saving = Promise.resolve();
  let unsaved = 0;
  let isOutdated = false;

  const announce = () => document.dispatchEvent(new Event("choices"));
  const every = () => [...byHash.values()].flat();
  const at = ({ content_hash, path }) => byHash.get(content_hash)?.find((one) => one.path === path);

  function apply(changes) {
    for (const pair of changes) {
      const { content_hash } = pair[0] ?? pair[1];
      const others = (byHash.get(content_hash) ?? []).filter(({ path }) => !pair.some((one) => one?.path === path));
      byHash.set(content_hash, pair[1] ? [...others, pair[1]] : others);
    }
  }

  function replaceAll(decisions) {
    byHash = new Map();
    apply(decisions.map((one) => [null, one]));
  }

  function load() {
    const stored = storage.read(key);
    if (storage.works && Array.isArray(stored)) replaceAll(stored);
  }

  async function fetchAll() {
    const found = await ask("decisions", null, `&version=${encodeURIComponent(version)}`);
    if (found.outdated && !isOutdated) tell("This report has been replaced", "Your choices are still saved. To see the new audit, start audit review again.");
    isOutdated = found.outdated;
    if (!found.decisions || unsaved) return;
    version = found.version;
    replaceAll(found.decisions);
    announce();
  }

  async function send(changes) {
    try {
      const saved = await ask("decisions", changes);
      if (saved.before === version) version = saved.version;
    } catch (error) {
      apply(reversed(changes));
      history.length = 0;
      version = "";
      tell("That choice was not saved", error.message);
    }
    unsaved--;
    announce();
  }

  const reversed = (changes) => changes.map(([old, now]) => [now, old]).reverse();

  function commit(changes) {
    if (!DATA.served) load(); // Another tab may be reviewing the same dataset.
    apply(changes);
    if (DATA.served) {
      unsaved++;
      saving = saving.then(() => send(changes));
    } else storage.write(key, every());
    announce();
  }

  // A label that was confirmed is not confirmed once it has changed. A sole image may be renamed.
  function of(image) {
    const found = byHash.get(image.hash) ?? [];
    const own = found.find(({ path }) => path === image.path);
    if (own) return own.label === image.label || !confirms(own) ? own : undefined;
    return image.sole ? found.findLast(({ label }) => label === image.label) : undefined;
  }

  function confirms({ action, label, labels = {} }) {
    const lists = Object.values(labels);
    return action === "keep" || (lists.length === 1 && sameClasses(lists[0], label.split("|").filter(Boolean)));
  }

  // `chosen` pairs images with a choice or null. `back` shows them again, if this is undone.
  function set(chosen, back) {
    const changes = chosen.map(([image, choice]) => {
      const about = { path: image.path, content_hash: image.hash, label: image.label };
      return [at(about) ?? of(image) ?? null, choice && { ...about, ...choice }];
    });
    record(changes.filter(([old, now]) => old || now), back);
  }

  function record(changes, back) {
    history.push({ changes, back });
    commit(changes);
  }

  function undo() {
    const { changes, back } = history.pop();
    commit(reversed(changes));
    back?.();
  }

  function describe(choice) {
    if (choice.action === "drop") return "✕ Drop";
    if (choice.action === "keep") return choice.distinct ? "✓ Different" : "✓ Keep";
    return confirms(choice) ? "✓ Right label" : `→ ${Object.values(choice.labels).map(listed).join("; ")}`;
  }

  // Adds someone else's. Returns the pairs that disagree, of which ours stand.
  function merge(decisions) {
    const pairs = decisions.map((theirs) => [at(theirs) ?? null, theirs]);
    const agree = ([ours, theirs]) => (confirms(ours) && confirms(theirs)) || describe(ours) === describe(theirs);
    record(pairs.filter(([ours]) => !ours));
    return pairs.filter((pair) => pair[0] && !agree(pair));
  }

  if (DATA.served) {
    const refresh = () => (saving = saving.then(fetchAll).catch(() => {}));
    refresh();
    setInterval(() => document.hidden || refresh(), 2000);
    addEventListener("focus", refresh);
    addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  } else {
    load();
    addEventListener("storage", () => (load(), announce()));
  }
  return { of, set, undo, merge, describe, every, settled: () => saving, isSaving: () => unsaved > 0, canUndo: () => history.length > 0 };
})();
