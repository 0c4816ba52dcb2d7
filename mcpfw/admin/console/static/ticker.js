// A worker, because a browser slows the timers of a background tab to one a minute.
setInterval(() => postMessage(null), 1000);
