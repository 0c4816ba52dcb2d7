// The calls on a page: keeping them true, opening them and deciding. The daemon writes all of their words.
// Calls are only added at the end, and one that ends keeps its place and size, so nothing moves and nothing typed is lost.

import { Failure, fetchCalls, fetchOwnState, loadAgain, now, problemOn } from "./daemon.js";

const IDS_PER_REQUEST = 50;
const ARMING_MS = 400; // the second click of a double-click must not decide a call that the first has opened

export const container = document.getElementById("calls");
export const allCalls = () => [...container.children];
export const isWaiting = (call) => call.dataset.status === "waiting";
export const isOpen = (call) => !call.querySelector(".body").hidden;

const callIn = (page, id) => page.querySelector(`.call[data-id="${id}"]`);
const showProblem = (call, text) => (call.querySelector(".problem").textContent = text);

function setBusy(call, isBusy) {
  call.ariaBusy = isBusy;
  for (const button of call.querySelectorAll(".decision button")) button.ariaDisabled = isBusy;
}

function update(call, fresh) {
  // Answers can overtake each other, and a call that has been decided never waits again.
  if (isWaiting(fresh) && !isWaiting(call) && call.dataset.status !== "void") return;
  const hadFocus = call.querySelector(".decision")?.contains(document.activeElement);
  if (isWaiting(call) && !isWaiting(fresh)) showProblem(call, "");
  Object.assign(call.dataset, fresh.dataset);
  for (const part of call.querySelectorAll("[data-live]")) {
    const freshPart = fresh.querySelector(`[data-live="${part.dataset.live}"]`);
    if (!part.isEqualNode(freshPart)) part.replaceWith(freshPart.cloneNode(true));
  }
  if (hadFocus && !isWaiting(call)) call.querySelector(".outcome").focus({ preventScroll: true });
}

// Runs one request for a call. If it fails, the call says why, and can be tried again.
async function attempt(call, work) {
  if (call.ariaBusy === "true") return;
  setBusy(call, true);
  showProblem(call, "");
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    showProblem(call, error.message);
  } finally {
    setBusy(call, false);
  }
}

export async function setOpen(call, opens) {
  call.querySelector(".toggle").ariaExpanded = opens;
  call.querySelector(".body").hidden = !opens;
  if (!opens || !isWaiting(call)) return;
  await attempt(call, async () => {
    if (!call.querySelector(".decision")) {
      const fresh = callIn(await fetchCalls(call.querySelector(".id").href), call.dataset.id);
      update(call, fresh);
      const body = fresh.querySelector(".body");
      body.hidden = !isOpen(call);
      call.querySelector(".body").replaceWith(body);
      setBusy(call, true);
    }
    await new Promise((resolve) => setTimeout(resolve, ARMING_MS));
  });
}

export function decide(form) {
  const call = form.closest(".call");
  return attempt(call, async () => {
    await fetchOwnState().catch((error) => Promise.reject(new Failure(`${error.message} Nothing was sent.`)));
    const page = await fetchCalls(form.action, form);
    update(call, callIn(page, call.dataset.id));
    showProblem(call, problemOn(page));
  });
}

// A void call waits again if the policy is changed back. If it came to the page void, it has no arguments or buttons yet.
function refresh(call, fresh) {
  const wasWaiting = isWaiting(call);
  update(call, fresh);
  if (!wasWaiting && isWaiting(call) && isOpen(call)) setOpen(call, true);
}

// `waiting` maps the id of each waiting call to whether its agent waits. With `adds`, new calls join the page.
export async function refreshCalls(waiting, adds) {
  const shown = new Map(allCalls().map((call) => [call.dataset.id, call]));
  const isStale = ({ dataset: { id, status, held, final } }) =>
    waiting.has(id) ? status !== "waiting" || held !== String(waiting.get(id)) : final !== "true";
  const ids = [...shown.values()].filter(isStale).map((call) => call.dataset.id);
  if (adds) ids.push(...[...waiting.keys()].filter((id) => !shown.has(id)));
  while (ids.length) {
    const some = ids.splice(0, IDS_PER_REQUEST);
    const page = await fetchCalls(`/console/calls?${new URLSearchParams(some.map((id) => ["id", id]))}`);
    for (const id of some) {
      const [call, fresh] = [shown.get(id), callIn(page, id)];
      if (fresh && call) refresh(call, fresh);
      else if (fresh) container.append(fresh);
      else if (adds) call?.remove(); // it is forgotten, or the policy no longer lets this person see it
      else loadAgain();
    }
  }
}

export function showTimeLeft() {
  for (const element of container.querySelectorAll("[data-until]")) {
    const left = Math.max(0, Math.round(element.dataset.until - now()));
    const minutes = Math.floor(left / 60);
    const time = minutes < 100 ? `${minutes}:${String(left % 60).padStart(2, "0")}` : `${Math.floor(minutes / 60)} h`;
    element.textContent = `${time} left`;
  }
}

container?.addEventListener("click", ({ target }) => {
  const call = target.closest(".toggle")?.closest(".call");
  if (call) setOpen(call, !isOpen(call));
});
