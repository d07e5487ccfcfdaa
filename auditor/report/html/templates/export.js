// Writes and reads the file that `audit fix --decisions` takes.
function showCommand(title = `${counted(choices.every().length, "decision")} to apply`) {
  byId("exported-count").textContent = title;
  byId("exported").showModal();
}

function exportDecisions() {
  const decisions = choices.every();
  // Lone surrogates are written as escapes, so a name that is not UTF-8 reads back exactly.
  const text = JSON.stringify({ version: DATA.version, dataset: DATA.name, decisions }, null, 1);
  const href = URL.createObjectURL(new Blob([text, "\n"], { type: "application/json" }));
  Object.assign(make("a"), { href, download: "decisions.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  showCommand(`Exported ${counted(decisions.length, "decision")} as decisions.json`);
}

function parseDecisions(text) {
  const isText = (value) => typeof value === "string";
  const isSound = ({ path, content_hash, label, action, labels = {} }) =>
    [path, content_hash, label].every(isText) &&
    Object.values(labels).every((names) => names.every(isText)) &&
    (action === "relabel" ? Object.keys(labels).length > 0 : ["keep", "drop"].includes(action));
  try {
    const { version, decisions } = JSON.parse(text);
    return version === DATA.version && decisions.every(isSound) ? decisions : null;
  } catch {
    return null;
  }
}

async function importDecisions(file) {
  const MOST = 20;
  const decisions = parseDecisions(await file.text());
  if (!decisions) return tell("Nothing was imported", `${file.name} is not a review's decisions.json. Give a table or a labelling tool's export to audit fix --decisions.`);
  const conflicts = choices.merge(decisions);
  tell(
    `Imported ${thousands(decisions.length - conflicts.length)} of ${counted(decisions.length, "decision")}`,
    conflicts.length && `On ${counted(conflicts.length, "image")} they conflict with yours, which stand:`,
    ...conflicts.slice(0, MOST).map(([ours, theirs]) => `${ours.path}: yours ${choices.describe(ours)}, theirs ${choices.describe(theirs)}`),
    conflicts.length > MOST && `and ${thousands(conflicts.length - MOST)} more`,
  );
}

for (const button of all(".export")) button.onclick = exportDecisions;
for (const button of all(".import")) {
  const input = Object.assign(make("input"), { type: "file", accept: ".json", hidden: true });
  input.onchange = () => importDecisions(input.files[0]).finally(() => (input.value = ""));
  button.after(input);
  button.onclick = () => input.click();
}
