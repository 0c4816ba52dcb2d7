// Telling a person who looks elsewhere that calls wait: the page's title, and a notification if they want one.

const WANTED = "mcpfw-notify";
const title = document.title;
const button = document.getElementById("notify");

let known; // the ids that waited at the last look

const isWanted = () => globalThis.Notification?.permission === "granted" && localStorage.getItem(WANTED) === "true";

export function announce(ids) {
  document.title = ids.length ? `(${ids.length}) ${title}` : title;
  const isNew = known && ids.some((id) => !known.has(id));
  known = new Set(ids);
  if (!isNew || !isWanted()) return;
  // The system keeps notifications, so this one says nothing of the call. The tag makes several tabs show it once.
  const body = ids.length === 1 ? "1 call is waiting." : `${ids.length} calls are waiting.`;
  try {
    new Notification("mcpfw: a call needs approval", { body, tag: ids.at(-1) }).onclick = () => window.focus();
  } catch {
    localStorage.removeItem(WANTED); // phones allow notifications only from a service worker
  }
}

if (button) {
  button.hidden = !globalThis.Notification || !isSecureContext;
  button.ariaPressed = isWanted();
  button.addEventListener("click", async () => {
    localStorage.setItem(WANTED, !isWanted() && (await Notification.requestPermission()) === "granted");
    button.ariaPressed = isWanted();
    if (Notification.permission === "denied") button.textContent = "This browser blocks notifications";
  });
}
