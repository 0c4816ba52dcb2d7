// The list of waiting calls: its search, filters and keys.

import { allCalls, isOpen, isWaiting, setOpen } from "./calls.js";

export const filters = document.getElementById("filters");

const callsInView = () => allCalls().filter((call) => !call.hidden);
const seen = new WeakSet(filters ? allCalls() : []);

function matches(call) {
  const { text, server, caller, held } = filters.elements;
  const parts = call.querySelectorAll("header > :is(h2, .caller, .gist), .body > dl dd");
  const words = [...parts].map((part) => part.textContent).join(" ").toLowerCase();
  return (
    text.value.toLowerCase().split(/\s+/).every((word) => words.includes(word)) &&
    [server, caller, held].every((select) => !select.value || select.value === call.dataset[select.name])
  );
}

function filter(calls) {
  for (const call of calls) call.hidden = !matches(call);
  const hidden = allCalls().length - callsInView().length;
  document.getElementById("filtered").textContent = hidden ? `The search and filters hide ${hidden} of ${allCalls().length} calls.` : "";
}

function offerChoices(call) {
  for (const select of [filters.elements.server, filters.elements.caller]) {
    const value = call.dataset[select.name];
    const text = select.name === "caller" ? call.querySelector(".caller").textContent : value;
    if (![...select.options].some((option) => option.value === value)) select.add(new Option(text, value));
  }
}

// Only new calls are filtered here, so that no call vanishes while it is read.
export function refreshList(state) {
  document.getElementById("count").textContent = state.waiting.length;
  const full = document.getElementById("full");
  if (full.textContent !== state.full) full.textContent = state.full;
  const added = allCalls().filter((call) => !seen.has(call));
  const wasIdle = !callsInView().some((call) => seen.has(call) && isWaiting(call));
  for (const call of added) {
    seen.add(call);
    offerChoices(call);
  }
  filter(added);
  const first = added.find((call) => !call.hidden);
  if (wasIdle && first) setOpen(first, true);
}

function currentCall() {
  return document.activeElement.closest(".call") ?? callsInView().find((call) => isOpen(call) && isWaiting(call));
}

function move(step) {
  const [calls, from] = [callsInView(), currentCall()];
  const onward = step > 0 ? calls.slice(calls.indexOf(from) + 1) : calls.slice(0, from && calls.indexOf(from)).reverse();
  const to = onward.find(isWaiting);
  if (!to) return;
  if (from) setOpen(from, false);
  setOpen(to, true);
  to.querySelector(".toggle").focus({ preventScroll: true });
  to.scrollIntoView();
}

// No single key decides: `a` and `d` only move the focus.
const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  a: () => currentCall()?.querySelector(".approve button")?.focus(),
  d: () => currentCall()?.querySelector("[name=reason]")?.focus(),
  "/": () => filters.elements.text.focus(),
};

function onKey(event) {
  const isTyping = event.target.matches("input, select");
  if (event.key === "Escape" && isTyping) (event.target.closest(".call")?.querySelector(".toggle") ?? filters).focus();
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
}

if (filters) {
  allCalls().forEach(offerChoices);
  filters.tabIndex = -1;
  filters.addEventListener("input", () => filter(allCalls()));
  document.addEventListener("keydown", onKey);
  document.getElementById("tidy").addEventListener("click", () => {
    for (const call of allCalls()) if (!isWaiting(call)) call.remove();
    filter([]);
  });
}
