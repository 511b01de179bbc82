// Runs in each document before its own scripts. It tells when they have come to rest.
(() => {
  const LONGEST_DELAY = 1000; // A later timer is a clock or a pop-up, and no content.
  const DEEPEST_CHAIN = 4; // Timers that set timers may go on for ever.
  const TICK = 25;
  const { setTimeout: set, clearTimeout: clear } = window;
  const timers = new Set();
  let depth = 0;
  let busyUntil = 0;

  window.setTimeout = (handler, delay, ...more) => {
    if (typeof handler !== "function") return set(handler, delay, ...more);
    const own = depth + 1;
    const id = set(() => {
      timers.delete(id);
      depth = own;
      try {
        handler.apply(window, more);
      } finally {
        depth = 0;
      }
    }, delay);
    if (own <= DEEPEST_CHAIN && !(delay > LONGEST_DELAY)) timers.add(id);
    return id;
  };
  window.clearTimeout = (id) => {
    timers.delete(id);
    clear(id);
  };
  addEventListener("beforeunload", () => (busyUntil = Date.now() + LONGEST_DELAY));

  const WebSocket = window.WebSocket;
  window.WebSocket = class extends WebSocket {
    constructor(...given) {
      super(...given);
      busyUntil = Date.now() + LONGEST_DELAY; // for its first messages
    }
  };

  const tick = () => new Promise((resolve) => set(resolve, TICK));
  const isBusy = () => document.readyState !== "complete" || timers.size || Date.now() < busyUntil;

  async function rest(milliseconds) {
    const end = Date.now() + milliseconds;
    let hasChanged = true;
    const observer = new MutationObserver(() => (hasChanged = true));
    observer.observe(document, { childList: true, subtree: true });
    while ((hasChanged || isBusy()) && Date.now() < end) {
      hasChanged = Boolean(isBusy());
      await tick();
    }
    observer.disconnect();
  }

  function* shadowRoots(parent) {
    for (const element of parent.querySelectorAll("*")) {
      if (element.shadowRoot) yield* [element.shadowRoot, ...shadowRoots(element.shadowRoot)];
    }
  }

  function html() {
    const root = document.documentElement;
    if (!root) return "";
    const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
    const start = root.cloneNode(false).outerHTML.replace(/<\/html>$/, "");
    const inner = root.getHTML?.({ shadowRoots: [...shadowRoots(document)] }) ?? root.innerHTML;
    return `${doctype}${start}${inner}</html>`;
  }

  Object.defineProperty(window, "__minicrawl", { value: { rest, html } });
})();
