function setUpMatrix(root) {
  const buttons = [...root.querySelectorAll(".matrix button[value]")];
  const strips = [...root.querySelectorAll("[data-cell]")];

  function toggle({ currentTarget: pressed }) {
    const cell = pressed.ariaExpanded === "true" ? null : pressed.value;
    for (const button of buttons) button.ariaExpanded = button.value === cell;
    for (const strip of strips) strip.hidden = strip.dataset.cell !== cell;
    // Under a tall matrix, the images would open out of sight.
    strips.find((strip) => !strip.hidden)?.scrollIntoView({ block: "nearest" });
  }

  for (const button of buttons) button.addEventListener("click", toggle);
}

document.querySelectorAll(".matrix-view").forEach(setUpMatrix);
