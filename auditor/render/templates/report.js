"use strict";

for (const image of document.querySelectorAll("img[data-same-as]")) {
  image.src = document.getElementById(image.dataset.sameAs).src;
}

// Not every browser unfolds what a link points into.
for (const link of document.querySelectorAll(".risks a")) {
  const fold = document.getElementById(link.getAttribute("href").slice(1))?.closest("details");
  if (fold) link.addEventListener("click", () => (fold.open = true));
}

for (const button of document.querySelectorAll("button.copy")) {
  button.addEventListener("click", async () => {
    const code = button.parentElement.querySelector("code");
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers withhold the clipboard from frames and plain http.
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}
