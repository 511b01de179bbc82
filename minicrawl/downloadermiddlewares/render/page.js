// Runs in each document before its own scripts. It waits for them, scrolls, and reads.
(() => {
  const LONGEST_DELAY = 1000; // A later timer is a clock or a pop-up, and no content.
  const DEEPEST_CHAIN = 4; // Timers that set timers may go on for ever.
  const TICK = 25;
  const IDLE_PERIOD = 50;
  const TALLEST_FOOTER = 4; // in screens
  const LOWEST_PANE = 100; // in pixels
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
  // A busy machine may never be idle, and as timers these are waited for.
  const { setTimeout: setAwaited, clearTimeout: clearAwaited } = window;
  window.requestIdleCallback = (handler) =>
    setAwaited(() => {
      const end = Date.now() + IDLE_PERIOD;
      handler({ didTimeout: false, timeRemaining: () => Math.max(0, end - Date.now()) });
    });
  window.cancelIdleCallback = clearAwaited;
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

  // Many apps keep the window still, and scroll a pane in it.
  const isPane = (element) =>
    element.clientHeight >= LOWEST_PANE &&
    element.scrollHeight > element.clientHeight &&
    /auto|scroll/.test(getComputedStyle(element).overflowY);
  const elements = () =>
    [document, ...shadowRoots(document)].flatMap((root) => [...root.querySelectorAll("*")]);
  const whole = () => document.scrollingElement ?? document.documentElement;
  const scrollers = () => [...new Set([whole(), ...elements().filter(isPane)])];
  const size = () => [elements().length, ...scrollers().map((each) => each.scrollHeight)];
  const frame = () => new Promise((resolve) => requestAnimationFrame(resolve));
  const sweptTo = new WeakMap();

  async function jump() {
    for (const each of scrollers()) each.scrollTo({ top: each.scrollHeight, behavior: "instant" });
    if (!scrollY) dispatchEvent(new Event("scroll")); // It all fits the window so far.
    await frame();
    await frame();
  }

  // Shows each screen for one frame. New content comes above the footer, so it goes back that far.
  async function sweep() {
    for (const each of scrollers()) {
      const screen = Math.max(LOWEST_PANE, Math.min(each.clientHeight, innerHeight));
      const end = each.scrollHeight;
      const start = Math.max(0, (sweptTo.get(each) ?? 0) - (TALLEST_FOOTER + 1) * screen);
      sweptTo.set(each, end);
      for (let top = start; top < end; top += screen) {
        await frame();
        each.scrollTo({ top, behavior: "instant" });
      }
      await frame();
      await frame();
    }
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

  Object.defineProperty(window, "__minicrawl", { value: { rest, html, size, jump, sweep } });
})();
