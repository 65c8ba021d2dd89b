// Every page works without this script. It adds the keys, and follows an unfinished run.
"use strict";

const all = (selector) => [...document.querySelectorAll(selector)];

function moveBy(step) {
  const rows = all("main tbody th a, main .list a, main .said summary");
  const next = rows.indexOf(document.activeElement) + step;
  rows[Math.max(0, Math.min(rows.length - 1, next))]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=radio]), select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.key === "j" || event.key === "k") return moveBy(event.key === "j" ? 1 : -1);
  const control = all("[aria-keyshortcuts]").find((each) => each.ariaKeyShortcuts === event.key);
  // A key that is held down must not label one trial after another.
  if (!control || event.repeat) return;
  event.preventDefault();
  control.matches("input") ? control.focus() : control.click();
});

async function follow() {
  const began = performance.now();
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (response?.ok) {
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    const focused = document.activeElement.closest("[data-live] a")?.href;
    for (const part of all("[data-live]")) {
      const newer = fresh.getElementById(part.id);
      if (newer && !part.isEqualNode(newer)) part.replaceWith(newer);
    }
    all("[data-live] a").find((link) => link.href === focused)?.focus({ preventScroll: true });
  }
  // A large run is asked for less often, which leaves the processor to the run itself.
  if (all("[data-unfinished]").length) setTimeout(follow, 1000 + 5 * (performance.now() - began));
}

if (all("[data-unfinished]").length) setTimeout(follow, 1000);
