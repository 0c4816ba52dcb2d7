// Keeps the list of waiting calls live. Cards are only added at the end, and one that closes keeps its place and size,
// so no button moves under the pointer and nothing typed is lost.
"use strict";

const POLL_MS = 1500;
const JSON_ONLY = { headers: { Accept: "application/json" } };
const list = document.getElementById("calls");

function showTimeLeft() {
  for (const element of document.querySelectorAll("[data-until]")) {
    const left = Math.max(0, Math.round(element.dataset.until - Date.now() / 1000));
    element.textContent = `in ${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`;
  }
}

function showState(text, tone) {
  const live = document.getElementById("live");
  if (live.textContent !== text) Object.assign(live, { textContent: text, className: `badge ${tone}` });
}

function close(card, text, tone) {
  card.classList.add("closed");
  for (const control of card.querySelectorAll("button, select")) control.disabled = true;
  Object.assign(card.querySelector(".outcome"), { textContent: text, className: `outcome ${tone}` });
}

const isJson = (response) => response.headers.get("Content-Type")?.startsWith("application/json");

async function refresh() {
  const response = await fetch("/console/waiting", JSON_ONLY);
  if (response.status >= 500) throw new Error("unavailable");
  if (!isJson(response)) return showState("Signed out: reload", "deny");
  const waiting = new Set(await response.json());
  document.getElementById("count").textContent = waiting.size;
  document.title = `${waiting.size ? `(${waiting.size}) ` : ""}Approvals · mcpfw`;
  for (const card of list.children) {
    if (!waiting.delete(card.dataset.id) && !card.matches(".closed")) close(card, "Decided elsewhere, or expired", "");
  }
  for (const id of waiting) {
    const html = await (await fetch(`/console/approvals/${id}/card`)).text();
    const card = new DOMParser().parseFromString(html, "text/html").querySelector(".call");
    if (card) list.append(card);
    showTimeLeft();
  }
  showState("Live", "allow");
}

async function poll() {
  await refresh().catch(() => showState("Reconnecting", "deny"));
  setTimeout(poll, POLL_MS);
}

async function decide(event) {
  event.preventDefault();
  const form = event.target;
  const card = form.closest(".call");
  const body = new URLSearchParams(new FormData(form));
  close(card, "Sending…", "");
  try {
    const response = await fetch(form.action, { ...JSON_ONLY, method: "POST", body });
    if (response.status === 409) return close(card, "Too late: already decided, or expired", "deny");
    const { status, approver, remembered, error } = await response.json();
    if (error) return close(card, `${error} Reload to decide.`, "deny");
    const verb = remembered ? "Approved and remembered" : status === "approved" ? "Approved" : "Denied";
    close(card, `${verb} by ${approver}`, status);
  } catch {
    close(card, "Not confirmed: reload to see if it still waits", "deny");
  }
}

showTimeLeft();
setInterval(showTimeLeft, 1000);
if (list) {
  list.addEventListener("submit", decide);
  poll();
}
