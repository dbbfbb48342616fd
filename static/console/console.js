// Rows, suggestions, copying and live figures. The server checks all that it is sent.
"use strict";

const RESEND_MS = 3000;
const PATIENCE_MS = 15000;
const SCROLLING_MS = 700;
const TYPING_MS = 150;

document.cookie = `browser_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/admin; samesite=lax`;

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target);
  });
}

// A browser sends a date that is only partly typed as empty, so the server cannot catch it.
// A double click would save twice, and report the second as a stale edit.
document.addEventListener("submit", (event) => {
  const form = event.target;
  const partial = [...form.elements].find((input) => input.validity.badInput);
  partial?.reportValidity();
  if (partial || event.timeStamp < form.sentAt + RESEND_MS) event.preventDefault();
  else form.sentAt = event.timeStamp;
});

on("click", "[data-add-row]", (button) => {
  const rows = button.parentElement;
  const template = rows.querySelector(":scope > template");
  template.insertAdjacentHTML("beforebegin", template.innerHTML.replaceAll(rows.dataset.token, rows.dataset.next++));
  template.previousElementSibling.querySelector("input, select").focus();
});

on("click", "[data-remove-row]", (button) => {
  button.closest("[data-rows]").querySelector(":scope > [data-add-row]").focus();
  button.parentElement.remove();
});

// A resource's form unfolds what its type needs. What has been typed in stays in view.
on("change", "select[name=type]", (type) => {
  for (const placed of type.form.querySelectorAll("[data-types]")) {
    const folding = placed.parentElement.closest(".folding");
    const isTyped = [...placed.querySelectorAll("input")].some((input) =>
      input.type === "checkbox" ? input.checked !== input.defaultChecked : input.value,
    );
    const isShown = isTyped || placed.dataset.types.split(" ").includes(type.value);
    const fields = folding.querySelector(isShown ? ":scope > .fields" : ":scope > details > .fields");
    const next = [...fields.children].find((each) => Number(each.dataset.place) > Number(placed.dataset.place));
    fields.insertBefore(placed, next ?? null);
  }
});

on("click", "[data-exact]", (button) => (button.ariaPressed = button.ariaPressed !== "true"));

on("click", ".console-header > button", () =>
  setTimeout(() => document.querySelector(".console-sidebar .brand button").focus()),
);

on("click", "[data-copy]", async (button) => {
  const text = button.closest(".snippet").querySelector("pre");
  getSelection().selectAllChildren(text);
  await navigator.clipboard.writeText(text.textContent);
  button.textContent = button.dataset.copy;
});

document.addEventListener("alpine:initialized", () =>
  requestAnimationFrame(() => document.querySelector(".faulty :is(input, select)")?.focus()),
);

async function suggest(input) {
  const typed = input.value;
  const reply = await fetch(`${input.dataset.suggest}?${new URLSearchParams({ q: typed })}`);
  if (!reply.ok || reply.redirected || input.value !== typed) return;
  if (!input.list) {
    const list = Object.assign(document.createElement("datalist"), { id: `${input.id}_list` });
    input.after(list);
    input.setAttribute("list", list.id);
  }
  input.list.replaceChildren(...(await reply.json()).results.map((value) => new Option(value, value)));
}

on("change", "[data-suggests-for]", (kind) => {
  const { dataset } = kind.form.elements[kind.dataset.suggestsFor];
  dataset.suggest = dataset.suggest.replace(/[^/]+\/$/, `${kind.value}/`);
});

let typing;
on("focusin", "[data-suggest]", suggest);
on("input", "[data-suggest]", (input) => {
  clearTimeout(typing);
  typing = setTimeout(suggest, TYPING_MS, input);
});

let scrolledAt = -Infinity;
for (const type of ["touchmove", "wheel"]) {
  document.addEventListener(type, (event) => event.target.closest?.(".scroll") && (scrolledAt = performance.now()), {
    passive: true,
  });
}

function isInUse(shown) {
  const isScrolling = performance.now() < scrolledAt + SCROLLING_MS;
  return isScrolling || shown.querySelector(":focus-visible, a:hover, td :checked") || !getSelection().isCollapsed;
}

// A table that is wider than the screen stays where it was scrolled to. Its label tells it from the others.
function replaceInPlace(shown, fresh) {
  const tables = (within) => [...within.querySelectorAll(".scroll")];
  const scrolled = new Map(tables(shown).map((each) => [each.ariaLabel, each.scrollLeft]));
  shown.replaceWith(fresh);
  for (const each of tables(fresh)) each.scrollLeft = scrolled.get(each.ariaLabel) ?? 0;
}

// Gives why the figures could not be refreshed, if they could not. The page's buttons follow them.
async function replaceFigures(shown) {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const fresh = page.getElementById("live") ?? (reply.ok && page.querySelector(".console-page"));
  if (!fresh) return page.getElementById("login-form") ? "signed-out" : "unanswered";
  if (isInUse(shown)) return "held"; // It was taken up while the reply was on its way.
  if (fresh.id === "live") replaceInPlace(shown, fresh);
  else location.replace(location.href.split("#")[0]); // What it shows has ended, and is live no more.
  const [buttons, current] = [document, page].map((each) => each.querySelector(".console-header .actions"));
  if (buttons.innerHTML !== current.innerHTML) buttons.replaceWith(current);
  for (const count of document.querySelectorAll(".console-sidebar .count")) {
    count.textContent = page.getElementById(count.id)?.textContent ?? "";
  }
}

// Figures that are not being refreshed say so, so that they are not taken for live ones.
async function refresh(shown) {
  if (!document.hidden) {
    const why = isInUse(shown) ? "held" : await replaceFigures(shown).catch(() => "unanswered");
    const said = document.querySelector(".staleness");
    const notice = document.querySelector(`[data-stale="${why}"]`)?.innerHTML ?? "";
    if (said.innerHTML !== notice) said.innerHTML = notice;
    if (why && why !== "held") shown.style.opacity = 0.4;
  }
  refreshLater();
}

function refreshLater() {
  const shown = document.getElementById("live");
  if (shown) setTimeout(refresh, shown.dataset.every, shown);
}
document.addEventListener("DOMContentLoaded", refreshLater);
