// The environment of a script. It shares a realm with the script, so the host
// believes nothing that it says. run.go describes the host's functions.
(host) => {
  "use strict";
  const { parse, stringify, rawJSON } = JSON;
  const { isError } = Error;
  const evaluate = eval; // under another name, it sees only the globals
  const clock = performance.now.bind(performance);
  const define = (object, name, value) => Object.defineProperty(object, name, { value, writable: true, configurable: true });

  // JSON, in which an integer that a number cannot hold is a BigInt.

  define(BigInt.prototype, "toJSON", function () {
    return rawJSON(`${this}`);
  });

  const exactly = (_, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;

  const isFailure = (value) => isError(value) || value instanceof DOMException;

  // plain converts what JSON would silently turn into {}.
  function plain(_, value) {
    if (typeof value !== "object") return value;
    if (value instanceof Promise) throw new TypeError("a promise is given in place of its value: await it");
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set || value instanceof Iterator) return [...value];
    if (value?.[Symbol.toStringTag] === "URLSearchParams") return `${value}`;
    return isFailure(value) ? { name: value.name, message: value.message, kind: value.kind, ...value } : value;
  }

  const encode = (value) => stringify(value, plain);

  // JSON would send bytes as an object of their indexes, or as {}.
  function sendable(key, value) {
    if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) {
      throw new TypeError(`"${key}" holds bytes, which are not JSON: send a Uint8Array's toBase64(), and for a REST body add encoding: "base64"`);
    }
    return plain(key, value);
  }

  function show(value) {
    try {
      return (typeof value === "object" && !isFailure(value) && !(value instanceof RegExp) && encode(value)) || String(value);
    } catch (why) {
      return `[${typeof value} that cannot be shown: ${why?.message}]`; // a circular one, say
    }
  }

  // Errors.

  class McpError extends Error {}
  class McpToolError extends McpError {}
  class NotEnabled extends McpError {}
  class Denied extends McpError {}
  for (const type of [McpError, McpToolError, NotEnabled, Denied]) {
    define(type.prototype, "name", type.name);
    define(globalThis, type.name, type);
  }
  const errorTypes = { tool_error: McpToolError, not_enabled: NotEnabled, authorization: NotEnabled, denied: Denied };
  const issued = new WeakMap(); // the host's number for each error that it gave
  const unhandled = new Map(); // the reason of each rejected promise that has no handler

  // fail does not return: the host ends the run.
  function fail(reason) {
    host.fail(report(reason));
  }

  const report = (reason) => stringify({ issued: issued.get(reason), message: show(reason), stack: isFailure(reason) ? show(reason.stack) : "" });

  // Requests. A reply is a line of JSON, and then the value.

  function split(reply) {
    const end = reply.indexOf("\n");
    return { __proto__: null, ...parse(reply.slice(0, end)), body: reply.slice(end + 1) };
  }

  function valueOf({ form, body, error }, stack) {
    if (!error) return form === "text" ? body : parse(body, form === "exact" ? exactly : undefined);
    const thrown = new (errorTypes[error.kind] ?? McpError)(error.message);
    Object.assign(thrown, { kind: error.kind, mayHaveRun: error.may_have_run });
    define(thrown, "stack", stack);
    if (body) define(thrown, "result", parse(body, exactly));
    issued.set(thrown, error.number);
    throw thrown;
  }

  const pending = new Map();
  let hasRequested = false;

  // A signal ends the wait for a request, but not the request.
  async function request(action, target, signal) {
    const { stack } = new Error(); // the script's line is on the stack only now
    signal?.throwIfAborted?.();
    hasRequested = true;
    let reply = split(host[action](stringify(target, sendable)));
    if (reply.id) {
      reply = await new Promise((resolve, reject) => {
        pending.set(reply.id, resolve);
        signal?.addEventListener?.("abort", () => reject(signal.reason));
      });
    }
    return valueOf(reply, stack);
  }

  // Integrations. They are proxies, so that nothing is listed before it is needed.

  const targets = new WeakMap(); // what each integration and tool stands for
  const integrations = new Map();

  // A URLSearchParams as a REST body is a form, as it is for fetch.
  function withFormType(args) {
    const isForm = args.body?.[Symbol.toStringTag] === "URLSearchParams" && typeof args.path === "string";
    if (!isForm || Object.keys(args.headers ?? {}).some((name) => name.toLowerCase() === "content-type")) return args;
    return { ...args, headers: { ...args.headers, "Content-Type": "application/x-www-form-urlencoded" } };
  }

  function callTool(integration, tool, args, options) {
    const stray = options?.constructor === Object ? Object.keys(options).find((key) => key !== "raw" && key !== "signal") : undefined;
    if (stray !== undefined) {
      return Promise.reject(new TypeError(`the options of ${integration}.${tool} are raw and signal; if ${stray} is an argument, put it in the first object`));
    }
    return request("call", { integration, tool, arguments: withFormType(args ?? {}), raw: !!options?.raw }, options?.signal);
  }

  // A server's own tool keeps its name, if mcprt has a member of that name too.
  function unlessTool(integration, tool, fallback) {
    const member = async (args, options) =>
      typeof args !== "string" && (await request("list", { integration })).some(({ name }) => name === tool)
        ? callTool(integration, tool, args, options)
        : fallback(args, options);
    targets.set(member, { integration, tool });
    return member;
  }

  const membersOf = (integration) => ({
    __proto__: null,
    async call_tool(tool, args, options) {
      if (typeof tool !== "string") throw new TypeError("call_tool takes a tool's name, and then its arguments");
      return callTool(integration, tool, args, options);
    },
    list_tools: () => request("list", { integration }),
    read_resource: unlessTool(integration, "read_resource", (link, options) =>
      request("read", { integration, uri: String(link?.uri ?? link ?? ""), raw: !!options?.raw })),
    list_resources: unlessTool(integration, "list_resources", () => request("resources", { integration })),
    then: undefined, // or awaiting the integration would call a tool
    toJSON: undefined,
    [Symbol.toPrimitive]: () => `[integration ${integration}]`,
  });

  const nothing = Object.preventExtensions({});

  // Every integration gets a proxy in every run, so its members are made on first use.
  function integrationNamed(integration) {
    if (integrations.has(integration)) return integrations.get(integration);
    let own;
    const get = (_, tool) => {
      own ??= membersOf(integration);
      if (typeof tool === "string" && !(tool in own)) {
        targets.set((own[tool] = (args, options) => callTool(integration, tool, args, options)), { integration, tool });
      }
      return own[tool];
    };
    const proxy = new Proxy(nothing, { get });
    targets.set(proxy, { integration });
    integrations.set(integration, proxy);
    return proxy;
  }

  const enabled = () => parse(host.enabled(""));
  const symbols = { [Symbol.toPrimitive]: () => `[mcp ${enabled().join(", ")}]` };
  const mcp = new Proxy({}, {
    get: (_, name) => (typeof name === "string" ? integrationNamed(name) : symbols[name]),
    has: (_, name) => enabled().includes(name),
    ownKeys: enabled,
    getOwnPropertyDescriptor: (_, name) =>
      enabled().includes(name) ? { value: integrationNamed(name), enumerable: true, configurable: true } : undefined,
  });

  const read_result = (marker) => request("saved", { uri: String(marker?.id ?? marker?.path ?? marker ?? "") });

  let helped = []; // the texts that help gave, or null once the script has printed

  function help(subject, tool) {
    const target = { ...targets.get(subject), ...(tool !== undefined && { tool: String(tool) }) };
    if (!target.integration && subject !== undefined && subject !== mcp) {
      throw new TypeError("help takes an integration or one of its tools, as in help(linear.list_issues)");
    }
    const text = valueOf(split(host.help(stringify(target))), new Error().stack);
    helped?.push(text);
    return text;
  }

  function print(...values) {
    helped = null;
    let text = "";
    if (typeof values[0] === "string" && values.length > 1) {
      const fill = (mark) => (mark === "%%" ? "%" : values.length > 0 ? show(values.shift()) : mark);
      text = values.shift().replace(/%[sdifjoO%]/g, fill) + (values.length > 0 ? " " : "");
    }
    host.print(text + values.map(show).join(" "));
  }

  // Timers, with the next to be due last.

  const timers = [];
  let lastTimer = 0;

  // A timer that is idle does not keep a script running once the script's function has ended.
  function addTimer(timer) {
    const due = clock() + Math.max(0, Number(timer.ms) || 0);
    let [low, high] = [0, timers.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (timers[middle].due > due) low = middle + 1;
      else high = middle;
    }
    timer.due = due;
    timers.splice(low, 0, timer);
    return (timer.id ??= ++lastTimer);
  }

  function schedule(method, callback, ms, args) {
    if (typeof callback !== "function") throw new TypeError(`${method} takes a function`);
    return addTimer({ ms, repeats: method === "setInterval", run: () => callback(...args) });
  }

  const setTimeout = (callback, ms, ...args) => schedule("setTimeout", callback, ms, args);
  const setInterval = (callback, ms, ...args) => schedule("setInterval", callback, Math.max(1, ms), args);
  const setImmediate = (callback, ...args) => schedule("setImmediate", callback, 0, args);

  function clearTimeout(id) {
    const at = timers.findIndex((timer) => timer.id === id);
    if (at >= 0) timers.splice(at, 1);
  }

  // QuickJS seeds Math.random once, so after a snapshot each run would draw the same
  // numbers. This is Marsaglia's xorshift128, which each run seeds on first use.

  let x, y, z, w;

  function draw() {
    if (w === undefined) {
      [x, y, z, w] = new Int32Array(Uint8Array.fromHex(host.random("16")).buffer);
      w |= 1; // the state must not be all zeros
    }
    const t = x ^ (x << 11);
    x = y, y = z, z = w;
    return (w = w ^ (w >>> 19) ^ t ^ (t >>> 8));
  }

  define(Math, "random", () => ((draw() >>> 5) * 2 ** 26 + (draw() >>> 6)) / 2 ** 53);

  const console = { assert: (holds, ...values) => void (holds || print("Assertion failed:", ...values)) };
  for (const name of ["log", "info", "warn", "error", "debug", "trace", "dir", "table", "group", "groupCollapsed"]) console[name] = print;
  for (const name of ["groupEnd", "time", "timeLog", "timeEnd", "count", "countReset", "clear"]) console[name] = () => {};
  const timing = { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval: clearTimeout, clearImmediate: clearTimeout };
  for (const [name, value] of Object.entries({ mcp, help, read_result, console, ...timing })) define(globalThis, name, value);

  // The files of library/ are evaluated on first use.

  const libraries = new Map();

  function library(name) {
    if (!libraries.has(name)) libraries.set(name, host.library(name)(host, { library, encode, plain, split, valueOf, addTimer }));
    return libraries.get(name);
  }

  const libraryOf = {
    __proto__: null,
    URL: "url", URLSearchParams: "url", TextEncoder: "encoding", TextDecoder: "encoding", structuredClone: "clone", crypto: "crypto",
    AbortController: "abort", AbortSignal: "abort", Event: "abort", EventTarget: "abort",
  };
  for (const name in libraryOf) {
    const set = (value) => define(globalThis, name, value);
    Object.defineProperty(globalThis, name, { get: () => set(library(libraryOf[name])[name])[name], set, configurable: true });
  }

  // The run.

  let answered = false; // without a value, the script's work may lie behind a timer
  let ended = false; // the script's function has
  let implied = false; // its value is that of its last expression

  function unfit(value) {
    throw new TypeError(`this ${typeof value} cannot be returned, since it is not JSON`);
  }

  function answer(value) {
    if (value === undefined) host.text(helped?.join("\n") ?? "");
    else if (typeof value === "string") host.text(value);
    else host.json(encode(value) ?? unfit(value));
  }

  // The host rewrites a script to call these; see syntax/forms.go.
  let last, entry;
  define(globalThis, "$mcprtLast", (value) => void (last = value));
  define(globalThis, "$mcprtEntry", (value) => void (entry = value));

  // The script did not ask for this value to be returned, so a value that is not JSON is no failure.
  function imply(value) {
    if (value === undefined || value === helped?.at(-1)) return answer(undefined);
    try {
      answer(value);
      implied = true;
    } catch {}
  }

  function compile() {
    for (let problem = ""; ; ) {
      const code = host.code(problem);
      try {
        return evaluate(code);
      } catch (reason) {
        problem = report(reason);
      }
    }
  }

  // enter returns the value of a script that exports something, or ends with a function.
  function enter(args) {
    if (typeof entry === "function") return entry(args);
    if (entry?.constructor !== Object) return entry;
    const isOperation = (member) => typeof (member?.run ?? member) === "function";
    if (Object.values(entry.operations ?? {}).some(isOperation)) {
      throw new TypeError("this is an integration, and not a script: add it with mcprt install, and then call one of its operations");
    }
    const functions = Object.keys(entry).filter((name) => typeof entry[name] === "function" && name !== "toJSON");
    if (functions.length === 0) return entry;
    // The script may have called one of them itself, and a second call could repeat a write.
    if (hasRequested || helped === null || timers.length > 0) return undefined;
    throw new TypeError(`the script exports an object, and nothing calls its ${functions.join(" or ")}: export the function itself`);
  }

  async function runScript(args) {
    try {
      let value = await compile()();
      if (value === undefined && entry !== undefined) value = await enter(args);
      answered = value !== undefined;
      answer(value);
      ended = answered || !(last instanceof Promise);
      if (!ended) last.then(imply).finally(() => (ended = true));
      else if (!answered && last !== undefined) imply(last);
    } catch (reason) {
      fail(reason);
    }
  }

  let program; // a skill's top-level code
  let afterTopLevel; // begins the skill's operation

  function load(input) {
    const { code, names } = parse(input);
    program = evaluate(code);
    library("skill");
    for (const name of names) if (name in libraryOf) void globalThis[name];
  }

  async function runSkill(request) {
    try {
      let skill;
      await program((exported) => (skill = exported));
      await new Promise((resolve) => (afterTopLevel = resolve));
      answer(await library("skill").serve(skill, request));
      answered = true;
    } catch (reason) {
      fail(reason);
    }
  }

  function start(input) {
    const message = split(input), { globals } = message, args = valueOf(message);
    const zero = clock();
    let origin; // found on first use, so that a recording has the time only if the script reads it
    const before = (elapsed) => Date.now() - Math.trunc(Math.max(0, elapsed - 1)); // a pause between the readings must not make it earlier
    define(globalThis, "performance", { get timeOrigin() { return (origin ??= before(clock() - zero)); }, now: () => clock() - zero });
    if (!program) define(globalThis, "args", args);
    for (const name of globals) define(globalThis, name, integrationNamed(name));
    (program ? runSkill : runScript)(args);
  }

  const keepsRunning = (timer) => !(timer.idle && ended) && !(timer.repeats && implied);

  // idle waits for a call or a timer, and reports whether there was one to wait for.
  function idle() {
    if (afterTopLevel) { // nothing that top-level code began may go on with the operation's rights
      for (const reason of unhandled.values()) fail(reason);
      timers.length = 0;
      afterTopLevel = void afterTopLevel();
      return true;
    }
    const timer = timers.at(-1);
    if (pending.size === 0 && (answered || !timers.some(keepsRunning))) {
      for (const reason of unhandled.values()) fail(reason);
      return false;
    }
    const reply = host.wait(timer ? `${Math.ceil(Math.max(0, Math.min(timer.due - clock(), 2 ** 31 - 1)))}` : "");
    if (reply) {
      const finished = split(reply);
      pending.get(finished.id)(finished);
      pending.delete(finished.id);
    } else {
      timers.pop();
      if (timer.repeats) addTimer(timer);
      timer.run();
    }
    return true;
  }

  return {
    load,
    start,
    idle,
    failed: fail,
    rejected: (promise, reason) => unhandled.set(promise, reason),
    handled: (promise) => unhandled.delete(promise),
  };
}
