// Runs on every page of a person who is signed in. Each second it asks the daemon for its state, and shows that.

import { announce } from "./alerts.js";
import { container, decide, refreshCalls, showTimeLeft } from "./calls.js";
import { Failure, fetchOwnState, fetchState } from "./daemon.js";
import { filters, refreshList } from "./list.js";

const LIVE = ["Live", "badge allow"];
const NOT_LIVE = ["Not live", "badge deny"];

let isPolling = false;
let checkedForm; // it has the current token, and is now being submitted

function showConnection(problem) {
  const [banner, live] = [document.getElementById("banner"), document.getElementById("live")];
  const text = problem && `${problem} This page may be out of date. Trying again.`;
  if (banner.textContent !== text) banner.textContent = text;
  const [textContent, className] = problem ? NOT_LIVE : LIVE;
  if (live && live.textContent !== textContent) Object.assign(live, { textContent, className });
}

function showFailure(error) {
  showConnection(error instanceof Failure ? error.message : "The console has a fault.");
  if (!(error instanceof Failure)) throw error;
}

async function poll() {
  const state = await fetchOwnState();
  const waiting = new Map(state.waiting);
  announce([...waiting.keys()]);
  if (container) await refreshCalls(waiting, Boolean(filters));
  if (filters) refreshList(state);
  if (container) showTimeLeft();
  showConnection("");
}

async function tick() {
  if (container) showTimeLeft();
  if (isPolling) return;
  isPolling = true;
  await poll().catch(showFailure).finally(() => (isPolling = false));
}

// Sign out ends the session of whoever is signed in now. Any other form is only for the person who loaded the page.
async function submitWithCurrentToken(form, submitter) {
  await (form.id === "sign-out" ? fetchState() : fetchOwnState());
  checkedForm = form;
  form.requestSubmit(submitter);
  checkedForm = undefined;
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form === checkedForm || (form.method !== "post" && form !== filters)) return;
  event.preventDefault();
  if (form.closest(".call")) decide(form);
  else if (form !== filters) submitWithCurrentToken(form, event.submitter).catch(showFailure);
});

new Worker("/console/static/ticker.js").onmessage = tick;
tick();
