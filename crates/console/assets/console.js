// Keeps a page current by asking for it again. Every page works without this.
"use strict";

/** Milliseconds between two requests. */
const PAUSE = 1500;
const DEADLINE = 30000;
const FOCUSABLE = "a[href], button, input, summary, [tabindex]";

/** The HTML that each live part was last given. @type {WeakMap<Element, string>} */
const given = new WeakMap();
let lastAnswer = new Date();

/** @param {string | null} theme */
function showTheme(theme) {
  if (theme) document.documentElement.dataset.theme = theme;
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", theme);
  showTheme(theme);
}

/** @param {string} trouble Empty if there is none. */
function showConnection(trouble) {
  const banner = document.getElementById("connection");
  const text = trouble && `Disconnected: ${trouble}. This page is from ${lastAnswer.toLocaleTimeString()}.`;
  if (banner && banner.textContent !== text) banner.textContent = text;
}

/**
 * Takes the content of `fresh`, and keeps the focus and the scrolling where they were.
 * @param {Element} part
 * @param {Element} fresh
 */
function replace(part, fresh) {
  const selection = getSelection();
  const isBeingRead = selection !== null && !selection.isCollapsed && selection.containsNode(part, true);
  // A link that is replaced between the press and the release gets no click.
  if (isBeingRead || part.matches(":active") || (given.get(part) ?? part.innerHTML) === fresh.innerHTML) return;
  given.set(part, fresh.innerHTML);

  /** @param {Element} element */
  const identity = (element) => element.getAttribute("href") ?? element.getAttribute("aria-label") ?? element.tagName;
  const active = document.activeElement;
  const focused = active && active !== part && part.contains(active) ? identity(active) : null;
  const scrolled = [...part.querySelectorAll(".sheet")].map((sheet) => sheet.scrollLeft);
  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll(".sheet").forEach((sheet, at) => (sheet.scrollLeft = scrolled[at] ?? 0));
  const successor = [...part.querySelectorAll(FOCUSABLE)].find((element) => identity(element) === focused);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/** @param {HTMLElement} main */
async function refresh(main) {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(DEADLINE) });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (document.hidden) return;
  const fresh = page.querySelector("main");
  if (!fresh) throw new Error(reply.statusText);
  const [before, after] = [main.dataset.state, fresh.dataset.state];
  // What was true a moment ago is of more use than an empty page, as long as it says so.
  if (before === "ready" && after === "disconnected") return showConnection("the cluster does not answer");
  if (before === "ready" && after === "loading") return showConnection("the cluster is slow to answer");

  lastAnswer = new Date();
  showConnection("");
  if (before !== after) {
    [main.dataset.state, document.title] = [after, page.title];
    return main.replaceChildren(...fresh.childNodes);
  }
  for (const part of main.querySelectorAll("[data-live]")) {
    const update = page.getElementById(part.id);
    if (update) replace(part, update);
  }
}

async function follow() {
  const main = document.querySelector("main");
  while (main && main.dataset.state !== "still") {
    await new Promise((resolve) => setTimeout(resolve, PAUSE));
    if (!document.hidden) await refresh(main).catch(() => showConnection("corbel ui has stopped"));
  }
}

/** @param {HTMLElement} button */
async function copy(button) {
  const text = document.getElementById(button.dataset.copies ?? "")?.textContent ?? "";
  button.textContent = await navigator.clipboard.writeText(text).then(
    () => "Copied",
    () => "Not copied",
  );
}

showTheme(localStorage.getItem("theme"));
addEventListener("DOMContentLoaded", follow);
addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if (target.id === "theme") switchTheme();
  if (target.dataset.copies) void copy(target);
});
addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  const isTyping = event.target instanceof Element && event.target.matches("input, select, textarea");
  if (search && event.key === "/" && !isTyping) {
    event.preventDefault();
    search.focus();
  }
});
