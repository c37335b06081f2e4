// URL and URLSearchParams, by the URL Standard. The host parses URLs; see web.go.
"use strict";
(host, { library }) => {
  const { parse, stringify } = JSON;
  const text = (value) => `${value}`.toWellFormed();

  const escapeForm = (part) =>
    encodeURIComponent(part).replace(/[!'()~]|%20/g, (found) => (found === "%20" ? "+" : `%${found.charCodeAt(0).toString(16).toUpperCase()}`));

  function unescapeRun(run) {
    try {
      return decodeURIComponent(run);
    } catch {
      return new (library("encoding").TextDecoder)("utf-8", { ignoreBOM: true }).decode(Uint8Array.fromHex(run.replaceAll("%", "")));
    }
  }

  const unescapeForm = (part) => part.replaceAll("+", " ").replace(/(?:%[\da-f]{2})+/gi, unescapeRun);

  const pairsOf = (query) =>
    query.replace(/^\?/, "").split("&").filter(Boolean).map((pair) => {
      const at = pair.includes("=") ? pair.indexOf("=") : pair.length;
      return [unescapeForm(pair.slice(0, at)), unescapeForm(pair.slice(at + 1))];
    });

  let link; // link(params, query, changed) makes params follow a URL

  class URLSearchParams {
    #pairs = [];
    #changed;

    static {
      link = (params, query, changed) => {
        params.#pairs = pairsOf(query);
        params.#changed = changed;
        return params;
      };
    }

    constructor(from = "") {
      if (Object(from) !== from) this.#pairs = pairsOf(text(from));
      else if (!from[Symbol.iterator]) this.#pairs = Object.entries(from).map((pair) => pair.map(text));
      else this.#pairs = Array.from(from, (pair) => (Object(pair) === pair ? Array.from(pair, text) : []));
      if (this.#pairs.some((pair) => pair.length !== 2)) throw new TypeError("each pair of a query must be a name and a value");
    }

    #matching(name, value) {
      const wanted = [text(name), value === undefined ? value : text(value)];
      return (pair) => pair[0] === wanted[0] && (value === undefined || pair[1] === wanted[1]);
    }

    #become(pairs) {
      this.#pairs = pairs;
      this.#changed?.();
    }

    get size() { return this.#pairs.length; }
    get(name) { return this.#pairs.find(this.#matching(name))?.[1] ?? null; }
    getAll(name) { return this.#pairs.filter(this.#matching(name)).map((pair) => pair[1]); }
    has(name, value) { return this.#pairs.some(this.#matching(name, value)); }
    sort() { this.#become(this.#pairs.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0))); }
    toString() { return this.#pairs.map((pair) => pair.map(escapeForm).join("=")).join("&"); }

    append(name, value) {
      this.#pairs.push([text(name), text(value)]);
      this.#changed?.();
    }

    delete(name, value) {
      const matches = this.#matching(name, value);
      this.#become(this.#pairs.filter((pair) => !matches(pair)));
    }

    set(name, value) {
      const matches = this.#matching(name), first = this.#pairs.findIndex(matches);
      if (first < 0) return this.append(name, value);
      this.#pairs[first][1] = text(value);
      this.#become(this.#pairs.filter((pair, at) => at === first || !matches(pair)));
    }

    forEach(visit, self) { for (const [name, value] of this) visit.call(self, value, name, this); }
    *entries() { for (let at = 0; at < this.#pairs.length; at++) yield [...this.#pairs[at]]; }
    *keys() { for (const [name] of this) yield name; }
    *values() { for (const [, value] of this) yield value; }
    [Symbol.iterator]() { return this.entries(); }
    get [Symbol.toStringTag]() { return "URLSearchParams"; }
  }

  // ask returns a URL's parts, or null if it is not valid.
  function ask(request) {
    const parts = parse(host.url(stringify(request)));
    if (typeof parts === "string") throw new RangeError(parts);
    return parts;
  }

  const read = (url, base) => ask({ url: text(url), base: base === undefined ? base : text(base) });

  class URL {
    #known;
    #params;
    #stale = false; // the search parameters have changed since #known was parsed

    constructor(url, base) {
      this.#known = read(url, base);
      if (!this.#known) throw Object.assign(new TypeError(`Invalid URL: ${text(url).slice(0, 200)}`), { code: "ERR_INVALID_URL" });
    }

    static canParse(url, base) { return read(url, base) !== null; }
    static parse(url, base) { return read(url, base) && new URL(url, base); }

    get #parts() {
      if (this.#stale) this.#known = ask({ url: this.#known.href, part: "search", value: `${this.#params}` });
      this.#stale = false;
      return this.#known;
    }

    #follow(params) { return link(params, this.#known.search, () => (this.#stale = true)); }

    static {
      for (const part of ["href", "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"]) {
        Object.defineProperty(this.prototype, part, {
          get() { return this.#parts[part]; },
          set(value) {
            const url = this.#parts.href;
            this.#known = part === "href" ? new URL(value).#known : ask({ url, part, value: text(value) }) ?? this.#known;
            if (this.#params && (part === "href" || part === "search")) this.#follow(this.#params);
          },
          enumerable: true,
          configurable: true,
        });
      }
    }

    get origin() {
      const url = this.protocol === "blob:" ? URL.parse(this.pathname) : this;
      return (url === this ? /^(https?|wss?|ftp):$/ : /^https?:$/).test(url?.protocol) ? `${url.protocol}//${url.host}` : "null";
    }

    get searchParams() { return (this.#params ??= this.#follow(new URLSearchParams())); }
    toString() { return this.href; }
    toJSON() { return this.href; }
    get [Symbol.toStringTag]() { return "URL"; }
  }

  return { URL, URLSearchParams };
}
