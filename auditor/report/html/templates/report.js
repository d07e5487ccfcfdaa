for (const image of document.querySelectorAll("img[data-same-as]")) {
  image.src = document.getElementById(image.dataset.sameAs).src;
}

// Not every browser unfolds what a link points into.
for (const link of document.querySelectorAll(".risks a")) {
  const fold = document.getElementById(link.getAttribute("href").slice(1))?.closest("details");
  if (fold) link.addEventListener("click", () => (fold.open = true));
}

// In a notebook's frame, a link would load the notebook's own address.
if (location.protocol === "about:") {
  for (const link of all("a[href^='#']")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      byId(link.getAttribute("href").slice(1))?.scrollIntoView();
    });
  }
}

// Only a page that is still where it was saved knows its folder, and its neighbours.
if (!DATA.served) {
  const adler32 = (text) => {
    let [low, high] = [1, 0];
    for (const byte of new TextEncoder().encode(text)) high = (high + (low = (low + byte) % 65521)) % 65521;
    return high * 65536 + low;
  };
  let path = "";
  try {
    path = decodeURIComponent(location.pathname);
  } catch {
    // A folder whose name is not UTF-8 is taken for another.
  }
  const isHome = location.protocol === "file:" && adler32(path.slice(1)) === DATA.home;
  const folder = path.replace(/\/report\.html$/, "");
  const quoted = /^[\w/.-]+$/.test(folder) ? folder : `'${folder.replaceAll("'", "'\\''")}'`;
  for (const slot of isHome ? all(".folder") : []) slot.textContent = /^\/[a-z]:/i.test(folder) ? `"${folder.slice(1)}"` : quoted;
  for (const note of all(".elsewhere")) note.hidden = isHome;
  byId("project").hidden = !path.endsWith(`/${byId("project").dataset.own}/report.html`);
}

function loadAllPictures() {
  for (const image of document.images) image.loading = "eager";
}
addEventListener("beforeprint", loadAllPictures);
if (DATA.served) setTimeout(loadAllPictures, 2000); // Printing does not wait for a server.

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
