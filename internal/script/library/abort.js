// AbortController and AbortSignal, with as much of events as they need, by the DOM Standard.
"use strict";
(_, { addTimer }) => {
  class Event {
    constructor(type) {
      this.type = `${type}`;
      this.target = this.currentTarget = null;
    }
  }

  class EventTarget {
    #listeners = [];

    addEventListener(type, callback, options) {
      if (!callback || options?.signal?.aborted || this.#listeners.some((each) => each.type === type && each.callback === callback)) return;
      this.#listeners.push({ type, callback, once: options?.once });
      options?.signal?.addEventListener("abort", () => this.removeEventListener(type, callback));
    }

    removeEventListener(type, callback) {
      this.#listeners = this.#listeners.filter((each) => each.type !== type || each.callback !== callback);
    }

    dispatchEvent(event) {
      event.target = event.currentTarget = this;
      for (const listener of this.#listeners.filter((each) => each.type === event.type)) {
        const { type, callback, once } = listener;
        if (!this.#listeners.includes(listener)) continue;
        if (once) this.removeEventListener(type, callback);
        try {
          typeof callback === "function" ? callback.call(this, event) : callback.handleEvent(event);
        } catch (reason) { // it fails the run, once the other listeners have had their turn
          queueMicrotask(() => { throw reason; });
        }
      }
      return true;
    }
  }

  const own = Symbol();
  let abort;

  class AbortSignal extends EventTarget {
    #aborted = false;
    #reason;
    #handler = null;
    #handle = (event) => this.#handler?.call(this, event);

    constructor(key) {
      if (key !== own) throw new TypeError("a signal comes from an AbortController");
      super();
    }

    static {
      abort = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
        if (signal.#aborted) return signal;
        [signal.#aborted, signal.#reason] = [true, reason];
        signal.dispatchEvent(new Event("abort"));
        return signal;
      };
    }

    get aborted() { return this.#aborted; }
    get reason() { return this.#reason; }
    get onabort() { return this.#handler; }

    set onabort(handler) {
      this.#handler = handler;
      this.addEventListener("abort", this.#handle);
    }

    throwIfAborted() { if (this.#aborted) throw this.#reason; }
    static abort(reason) { return abort(new AbortSignal(own), reason); }

    static timeout(ms) {
      const signal = new AbortSignal(own);
      addTimer({ ms, idle: true, run: () => abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError")) });
      return signal;
    }

    static any(signals) {
      const signal = new AbortSignal(own);
      for (const each of signals) {
        if (each.aborted) return abort(signal, each.reason);
        each.addEventListener("abort", () => abort(signal, each.reason));
      }
      return signal;
    }
  }

  class AbortController {
    #signal = new AbortSignal(own);
    get signal() { return this.#signal; }
    abort(reason) { abort(this.#signal, reason); }
  }

  return { AbortController, AbortSignal, Event, EventTarget };
}
