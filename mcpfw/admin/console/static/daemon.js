// Talking to the daemon. Every request goes through `send`, so every failure is a `Failure` with words for a person.

const STATE_TIMEOUT_MS = 4000;
const NEW_COOKIE_MS = 1000;
const PAGE_TIMEOUT_MS = 20000;
const UNCONFIRMED = "The firewall did not confirm your answer. If the call still waits once the page is live, answer again.";

export class Failure extends Error {}

let clock = { seconds: Number(document.body.dataset.now), readAt: performance.now() };

// The daemon's time, since the browser's may be wrong.
export const now = () => clock.seconds + (performance.now() - clock.readAt) / 1000;

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

export const problemOn = (page) => page.querySelector("[role=alert]")?.textContent ?? "";

async function send(url, timeout, options = {}) {
  let response, text;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(timeout) });
    text = await response.text();
  } catch {
    throw new Failure(options.body ? UNCONFIRMED : "The firewall does not answer.");
  }
  // 409 is a decision that came too late. Its page shows how the call ended.
  if (response.ok || response.status === 409) return text;
  throw new Failure(problemOn(parse(text)) || `The firewall answered with HTTP ${response.status}.`);
}

// A page with calls on it. With `form`, the page that follows when it is posted.
export async function fetchCalls(url, form) {
  const options = form && { method: "POST", body: new URLSearchParams(new FormData(form)) };
  const page = parse(await send(url, PAGE_TIMEOUT_MS, options));
  if (!page.getElementById("calls")) throw new Failure("Your session has ended.");
  return page;
}

// Another tab may have signed in again, so the forms get the current token.
export async function fetchState() {
  const text = await send("/console/state", STATE_TIMEOUT_MS);
  if (!text.startsWith("{")) throw new Failure("Something other than the firewall has answered.");
  const state = JSON.parse(text);
  clock = { seconds: state.now, readAt: performance.now() };
  for (const field of document.getElementsByName("csrf")) field.value = state.csrf;
  return state;
}

// As `fetchState`, but if the page's person is no longer signed in, the page is loaded again.
export async function fetchOwnState() {
  const { who } = document.body.dataset;
  let state = await fetchState();
  if (state.who !== who) {
    // A sign-in in another tab may have just ended this cookie, and the browser needs a moment to take the new one.
    if (!state.who) await new Promise((resolve) => setTimeout(resolve, NEW_COOKIE_MS));
    state = await fetchState();
  }
  if (state.who === who) return state;
  loadAgain();
  throw new Failure("Your session has ended.");
}

// The page is emptied first, in case the daemon does not answer.
export function loadAgain() {
  const main = document.querySelector("main");
  if (!main.hasChildNodes()) return;
  main.replaceChildren();
  location.replace(location.pathname + location.search); // `reload` would post the last form again
}
