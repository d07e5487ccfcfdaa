// Tiles that scripts draw, and the choices shown on every tile.

function makeTile(image, caption = listed(image.labels[0] ?? [])) {
  const parts = [pictureOf(image), make("span", "caption", caption), make("span", "path", image.path)];
  const tile = Object.assign(make("div", "tile", ...parts), { tabIndex: 0 });
  tile.dataset.row = image.row;
  showChoice(tile);
  return tile;
}

function showChoice(tile) {
  const choice = choices.of(IMAGES.get(Number(tile.dataset.row)));
  tile.querySelector(".choice")?.remove();
  if (choice) tile.append(make("span", `choice ${choice.action}`, choices.describe(choice)));
}

function showChoices() {
  all("[data-row]").forEach(showChoice);
  const actions = choices.every().map(({ action }) => action);
  const tally = ["keep", "relabel", "drop"]
    .map((action) => `${thousands(actions.filter((each) => each === action).length)} to ${action}`)
    .join(", ");
  let where = storage.works ? "Saved in this browser." : "Export before you close this page.";
  if (DATA.served) where = choices.isSaving() ? "Saving…" : "Saved to decisions.json.";
  for (const line of all(".tally")) {
    line.textContent = actions.length ? `${tally}. ${where}` : "No choices yet.";
  }
  for (const button of all(".export")) button.disabled = !actions.length;
  const needsFile = actions.length > 0 && !DATA.served;
  for (const slot of all(".with-decisions")) slot.textContent = needsFile ? " --decisions decisions.json" : "";
  for (const note of all(".if-decided")) note.hidden = !needsFile;
}

document.addEventListener("choices", showChoices);
showChoices();
