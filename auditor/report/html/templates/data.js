"use strict";
// The page's data, and the helpers that every script uses.

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const DATA = JSON.parse(byId("page-data").textContent);
const IMAGES = new Map(DATA.images.map((image) => [image.row, image]));
const UNPRINTABLE = /[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]/gu;

function printable(text) {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0);
    const isByte = code < 0x100 || (code >= 0xdc80 && code <= 0xdcff);
    return isByte ? `\\x${(code & 0xff).toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

// Strings become text nodes, so a name is never read as markup.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean).map((c) => (c instanceof Node ? c : printable(c))));
  return element;
}

function makeButton(className, onclick, ...children) {
  // The second half of a double click would land on the next image.
  const once = (event) => event.detail > 1 || onclick();
  return Object.assign(make("button", className, ...children), { type: "button", onclick: once });
}

const address = (path) => `${path}?token=${DATA.served.token}`;

// Asks the review's server. Throws a sentence for the user.
async function ask(path, body, query = "") {
  const posted = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address(path) + query, body ? posted : {}).catch(() => null);
  if (response?.ok) return response.json();
  if (response?.status === 409) throw new Error((await response.json()).error);
  throw new Error("The review's server does not answer. Run audit review again, and open the address that it prints.");
}

async function loadImages(rows) {
  const missing = rows.filter((row) => !IMAGES.has(row));
  for (const image of missing.length ? await ask("images", missing) : []) IMAGES.set(image.row, image);
  return rows.map((row) => IMAGES.get(row));
}

function pictureOf({ picture, row }, size = "thumbnail") {
  if (!picture && !DATA.served) return make("span", "no-picture", "No picture");
  const src = DATA.served ? address(`${size}/${row}`) : picture.startsWith("data:") ? picture : byId(picture).src;
  const image = Object.assign(make("img"), { src, alt: "" });
  image.onerror = () => image.replaceWith(make("span", "no-picture", "Changed or gone"));
  return image;
}

function tell(title, ...lines) {
  byId("notice-title").textContent = title;
  byId("notice-text").replaceChildren(...lines.filter(Boolean).map((line) => make("p", "", line)));
  if (!byId("notice").open) byId("notice").showModal();
}

addEventListener("unhandledrejection", ({ reason }) => tell("That did not work", reason.message));

const thousands = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${thousands(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const listed = (names) => names.join(", ") || "no label";
const sameClasses = (a, b) => a.length === b.length && a.every((name) => b.includes(name));

// A browser may withhold storage, or run out of it. The page then works from memory.
const storage = {
  works: true,
  read(key) {
    try {
      return JSON.parse(localStorage.getItem(`vision-auditor:${key}`));
    } catch {
      return null;
    }
  },
  write(key, value) {
    try {
      localStorage.setItem(`vision-auditor:${key}`, JSON.stringify(value));
    } catch {
      this.works = false;
    }
  },
};

for (const button of all("dialog .close")) button.onclick = () => button.closest("dialog").close();
