// Written by `mcprt types`. To bring it up to date, run that again.

declare namespace Mcprt {
  /** The tools of each integration, by its name. */
  interface Tools {}

  /** An integration, as a script sees it. A skill sees only its server. */
  type Server<Name extends keyof Tools> = Tools[Name] & Omit<Members, keyof Tools[Name]>;

  interface Members {
    /** Calls a tool whose name is not known in advance. */
    call_tool<Raw extends boolean = false>(tool: string, args?: object, options?: Options<Raw>): Answer<Raw, any>;
    list_tools(): Promise<{ name: string; description?: string; inputSchema: object; [other: string]: any }[]>;
    /** Reads a resource, given its URI or a resource_link block. */
    read_resource<Raw extends boolean = false>(link: string | { uri: string }, options?: Options<Raw>): Answer<Raw, any>;
    list_resources(): Promise<{ uri: string; name: string; [other: string]: any }[]>;
  }

  interface Options<Raw> {
    /** Gives the whole MCP result, in place of its value. */
    raw?: Raw;
    /** Stops the wait for the answer. The call itself goes on. */
    signal?: AbortSignal;
  }

  /** A tool's value. An integer beyond 2^53 arrives as a bigint. */
  type Answer<Raw, Value> = Promise<Raw extends true ? Result : Value>;

  /** A whole MCP result. */
  interface Result {
    content: { type: string; text?: string; [other: string]: any }[];
    structuredContent?: any;
    isError?: boolean;
    [other: string]: any;
  }

  /** What one integration keeps for one account between calls. A value is any JSON. */
  interface State {
    get<Value = any>(key: string): Promise<Value | undefined>;
    set(key: string, value: unknown): Promise<void>;
    delete(key: string): Promise<void>;
    keys(prefix?: string): Promise<string[]>;
    /** Replaces a value atomically. If another call changes it meanwhile, change is called again. */
    update<Value = any>(key: string, change: (old: Value | undefined) => Value | Promise<Value>): Promise<Value>;
  }

  /** The second argument of an operation's run. */
  interface Context<Settings = Record<string, any>> {
    settings: Settings;
    state: State;
  }

  /** A skill's default export. To have the arguments and settings of run typed too, use Define. */
  interface Skill extends Manifest {
    settings?: Record<string, object>;
    operations: Record<string, Operation<object, any, Record<string, any>>>;
  }

  /**
   * Types each run by its input and by the settings:
   *
   *     const define: Mcprt.Define = (skill) => skill;
   *     export default define({ operations: { … } });
   */
  type Define = <const Inputs, const Settings = {}>(
    skill: Manifest & {
      /** The JSON Schema of each setting. A setting with no default is required. */
      settings?: Settings;
      operations: { [Name in keyof Inputs]: Operation<Inputs[Name], ArgumentsOf<Inputs[Name]>, { [Key in keyof Settings]: ValueOf<Settings[Key]> }> };
    },
  ) => unknown;

  interface Manifest {
    description?: string;
    version?: string;
    /** The address that is suggested for the server of the skill's own name. */
    url?: string;
    /** The tools that it asks for, by server. A name may have wildcards. */
    servers?: Record<string, readonly string[]>;
    /** The resources that it asks for, by server. */
    resources?: Record<string, readonly string[]>;
    /** The tools of its own server that callers are not offered. */
    hides?: readonly string[];
  }

  interface Operation<Input, Arguments, Settings> {
    description?: string;
    /** The JSON Schema of the arguments. */
    input?: Input;
    /** The JSON Schema of the value. */
    output?: object;
    /** If true, it can call only read-only tools. */
    readOnly?: boolean;
    destructive?: boolean;
    run(args: Arguments, context: Context<Settings>): unknown;
  }

  type ArgumentsOf<Schema> = Schema extends { properties: object } ? ValueOf<Schema> : Record<string, any>;

  /** The values that a JSON Schema allows, as far as its type, enum, const and unions say. */
  type ValueOf<Schema> =
    Schema extends { const: infer Value } ? Value
    : Schema extends { enum: readonly (infer Value)[] } ? Value
    : Schema extends { type: readonly (infer Name)[] } ? Typed<Name, Schema>
    : Schema extends { type: infer Name } ? Typed<Name, Schema>
    : Schema extends { properties: object } ? Typed<"object", Schema>
    : Schema extends { anyOf: readonly (infer Form)[] } | { oneOf: readonly (infer Form)[] } ? ValueOf<Form>
    : any;

  type Typed<Name, Schema> =
    Name extends "string" ? string
    : Name extends "number" | "integer" ? number
    : Name extends "boolean" ? boolean
    : Name extends "null" ? null
    : Name extends "array" ? (Schema extends { items: infer Item } ? ValueOf<Item> : any)[]
    : Schema extends { properties: infer Each } ? ObjectOf<Each, WithDefault<Each> | (Schema extends { required: readonly (infer Key)[] } ? Key : never)>
    : any;

  type WithDefault<Each> = { [Key in keyof Each]: Each[Key] extends { default: {} } ? Key : never }[keyof Each];

  type ObjectOf<Each, Needed> = { -readonly [Key in keyof Each as Key & Needed]: ValueOf<Each[Key]> } & {
    -readonly [Key in keyof Each as Exclude<Key, Needed>]?: ValueOf<Each[Key]>;
  };
}

/** Every integration, whatever its name. */
declare const mcp: { [Name in keyof Mcprt.Tools]: Mcprt.Server<Name> } & Record<string, any>;

/** A script's arguments, as in mcprt run FILE key=value. */
declare const args: Record<string, any>;

/** Describes an integration or one of its tools. */
declare function help(subject?: object, tool?: string): string;

/** Loads a result that was too large for a model, and was saved. Only a script can. */
declare function read_result(saved: string | { id: string } | { path: string }): Promise<any>;

/** A call has failed. */
declare class McpError extends Error {
  /** Such as "tool_error", "invalid_arguments", "denied" or "outcome_unknown". */
  kind: string;
  /** If true, check at the server before the call is repeated. */
  mayHaveRun: boolean;
  /** The whole result of a tool that reported failure. */
  result?: Mcprt.Result;
}
/** The tool has reported failure, or a REST server has answered with a status from 400 up. */
declare class McpToolError extends McpError {}
/** The server needs a login or a key. */
declare class NotEnabled extends McpError {}
/** A grant, a filter or a restriction refuses the call. */
declare class Denied extends McpError {}

// The web globals. Each is declared so that it merges with the DOM's.

interface Console {
  log(...values: any[]): void;
  info(...values: any[]): void;
  warn(...values: any[]): void;
  error(...values: any[]): void;
  debug(...values: any[]): void;
  trace(...values: any[]): void;
  dir(...values: any[]): void;
  table(...values: any[]): void;
  assert(holds?: boolean, ...values: any[]): void;
}
declare var console: Console;

interface Performance {
  readonly timeOrigin: number;
  now(): number;
}
declare var performance: Performance;

interface Crypto {
  readonly subtle: SubtleCrypto;
  randomUUID(): `${string}-${string}-${string}-${string}-${string}`;
  getRandomValues<Target extends ArrayBufferView>(target: Target): Target;
}
interface SubtleCrypto {
  digest(algorithm: string | { name: string }, data: ArrayBuffer | ArrayBufferView): Promise<ArrayBuffer>;
}
declare var crypto: Crypto;

interface AbortSignal {
  readonly aborted: boolean;
  readonly reason: any;
  throwIfAborted(): void;
  addEventListener(type: "abort", listener: () => void, options?: { once?: boolean }): void;
  removeEventListener(type: "abort", listener: () => void): void;
}
declare var AbortSignal: typeof globalThis extends { onmessage: any; AbortSignal: infer OfDOM } ? OfDOM : {
  abort(reason?: any): AbortSignal;
  any(signals: AbortSignal[]): AbortSignal;
  timeout(milliseconds: number): AbortSignal;
};

interface AbortController {
  readonly signal: AbortSignal;
  abort(reason?: any): void;
}
declare var AbortController: typeof globalThis extends { onmessage: any; AbortController: infer OfDOM } ? OfDOM :
  new () => AbortController;

interface URL {
  href: string;
  readonly origin: string;
  protocol: string;
  username: string;
  password: string;
  host: string;
  hostname: string;
  port: string;
  pathname: string;
  search: string;
  readonly searchParams: URLSearchParams;
  hash: string;
  toJSON(): string;
}
declare var URL: typeof globalThis extends { onmessage: any; URL: infer OfDOM } ? OfDOM : {
  new (url: string | URL, base?: string | URL): URL;
  canParse(url: string | URL, base?: string | URL): boolean;
  parse(url: string | URL, base?: string | URL): URL | null;
};

interface URLSearchParams {
  readonly size: number;
  append(name: string, value: string): void;
  delete(name: string, value?: string): void;
  get(name: string): string | null;
  getAll(name: string): string[];
  has(name: string, value?: string): boolean;
  set(name: string, value: string): void;
  sort(): void;
  forEach(visit: (value: string, name: string) => void): void;
  entries(): IteratorObject<[string, string]>;
  keys(): IteratorObject<string>;
  values(): IteratorObject<string>;
  [Symbol.iterator](): IteratorObject<[string, string]>;
}
declare var URLSearchParams: typeof globalThis extends { onmessage: any; URLSearchParams: infer OfDOM } ? OfDOM :
  new (from?: string | Iterable<readonly string[]> | Record<string, string>) => URLSearchParams;

interface TextEncoder {
  encode(text?: string): Uint8Array<ArrayBuffer>;
}
declare var TextEncoder: typeof globalThis extends { onmessage: any; TextEncoder: infer OfDOM } ? OfDOM :
  new () => TextEncoder;

interface TextDecoder {
  decode(bytes?: ArrayBufferLike | ArrayBufferView, options?: { stream?: boolean }): string;
}
declare var TextDecoder: typeof globalThis extends { onmessage: any; TextDecoder: infer OfDOM } ? OfDOM :
  new (encoding?: string, options?: { fatal?: boolean; ignoreBOM?: boolean }) => TextDecoder;

declare function atob(base64: string): string;
declare function btoa(bytes: string): string;
declare function structuredClone<Value>(value: Value): Value;
declare function queueMicrotask(callback: () => void): void;
declare function setTimeout(callback: (...args: any[]) => void, milliseconds?: number, ...args: any[]): number;
declare function clearTimeout(id: number | undefined): void;
declare function setInterval(callback: (...args: any[]) => void, milliseconds?: number, ...args: any[]): number;
declare function clearInterval(id: number | undefined): void;
declare function setImmediate(callback: (...args: any[]) => void, ...args: any[]): number;
declare function clearImmediate(id: number | undefined): void;

declare namespace Mcprt {
  interface Tools {
    "github": {
      /** Read, list or search with an HTTP GET request to the REST API at https://api.github.example. Credentials are added for you. Returns {status, headers, body}; a status from 400 up is an error. If the result has next, call again with that as path for the next page. */
      get<Raw extends boolean = false>(args: {
        /** Relative to the API's address, such as /items/42. A result's next, or a full URL under that address, works too. */
        path: string;
        /** Query parameters. A list repeats its name, and an object becomes name[key]. */
        query?: Record<string, unknown>;
        /** Further headers, such as Accept or If-Match. Never credentials. */
        headers?: Record<string, unknown>;
      }, options?: Options<Raw>): Answer<Raw, {
        status: number;
        /** By their names in lower case. */
        headers: Record<string, string>;
        /** Parsed if it is JSON or a form, null if it is empty, and otherwise a string. */
        body: any;
        /** Present if the body is binary. */
        encoding?: "base64";
        /** The path of the next page, if the Link header names one. */
        next?: string;
      }>;
      /** Create something or run an action with an HTTP POST request to the REST API at https://api.github.example. Credentials are added for you. Returns {status, headers, body}; a status from 400 up is an error. */
      post<Raw extends boolean = false>(args: {
        /** Relative to the API's address, such as /items/42. A result's next, or a full URL under that address, works too. */
        path: string;
        /** Query parameters. A list repeats its name, and an object becomes name[key]. */
        query?: Record<string, unknown>;
        /** Further headers, such as Accept or If-Match. Never credentials. */
        headers?: Record<string, unknown>;
        /** An object or a list is sent as JSON, and a string as it is. For a form, give an object, and set the header Content-Type to application/x-www-form-urlencoded or multipart/form-data. A file in a multipart form is {filename, body, encoding?, type?}. */
        body?: unknown;
        /** Only for a binary body, which is then a base64 string. */
        encoding?: "base64";
      }, options?: Options<Raw>): Answer<Raw, {
        status: number;
        /** By their names in lower case. */
        headers: Record<string, string>;
        /** Parsed if it is JSON or a form, null if it is empty, and otherwise a string. */
        body: any;
        /** Present if the body is binary. */
        encoding?: "base64";
        /** The path of the next page, if the Link header names one. */
        next?: string;
      }>;
      /** Replace or upload something with an HTTP PUT request to the REST API at https://api.github.example. Credentials are added for you. Returns {status, headers, body}; a status from 400 up is an error. */
      put<Raw extends boolean = false>(args: {
        /** Relative to the API's address, such as /items/42. A result's next, or a full URL under that address, works too. */
        path: string;
        /** Query parameters. A list repeats its name, and an object becomes name[key]. */
        query?: Record<string, unknown>;
        /** Further headers, such as Accept or If-Match. Never credentials. */
        headers?: Record<string, unknown>;
        /** An object or a list is sent as JSON, and a string as it is. For a form, give an object, and set the header Content-Type to application/x-www-form-urlencoded or multipart/form-data. A file in a multipart form is {filename, body, encoding?, type?}. */
        body?: unknown;
        /** Only for a binary body, which is then a base64 string. */
        encoding?: "base64";
      }, options?: Options<Raw>): Answer<Raw, {
        status: number;
        /** By their names in lower case. */
        headers: Record<string, string>;
        /** Parsed if it is JSON or a form, null if it is empty, and otherwise a string. */
        body: any;
        /** Present if the body is binary. */
        encoding?: "base64";
        /** The path of the next page, if the Link header names one. */
        next?: string;
      }>;
      /** Update part of something with an HTTP PATCH request to the REST API at https://api.github.example. Credentials are added for you. Returns {status, headers, body}; a status from 400 up is an error. */
      patch<Raw extends boolean = false>(args: {
        /** Relative to the API's address, such as /items/42. A result's next, or a full URL under that address, works too. */
        path: string;
        /** Query parameters. A list repeats its name, and an object becomes name[key]. */
        query?: Record<string, unknown>;
        /** Further headers, such as Accept or If-Match. Never credentials. */
        headers?: Record<string, unknown>;
        /** An object or a list is sent as JSON, and a string as it is. For a form, give an object, and set the header Content-Type to application/x-www-form-urlencoded or multipart/form-data. A file in a multipart form is {filename, body, encoding?, type?}. */
        body?: unknown;
        /** Only for a binary body, which is then a base64 string. */
        encoding?: "base64";
      }, options?: Options<Raw>): Answer<Raw, {
        status: number;
        /** By their names in lower case. */
        headers: Record<string, string>;
        /** Parsed if it is JSON or a form, null if it is empty, and otherwise a string. */
        body: any;
        /** Present if the body is binary. */
        encoding?: "base64";
        /** The path of the next page, if the Link header names one. */
        next?: string;
      }>;
      /** Delete something with an HTTP DELETE request to the REST API at https://api.github.example. Credentials are added for you. Returns {status, headers, body}; a status from 400 up is an error. */
      delete<Raw extends boolean = false>(args: {
        /** Relative to the API's address, such as /items/42. A result's next, or a full URL under that address, works too. */
        path: string;
        /** Query parameters. A list repeats its name, and an object becomes name[key]. */
        query?: Record<string, unknown>;
        /** Further headers, such as Accept or If-Match. Never credentials. */
        headers?: Record<string, unknown>;
        /** An object or a list is sent as JSON, and a string as it is. For a form, give an object, and set the header Content-Type to application/x-www-form-urlencoded or multipart/form-data. A file in a multipart form is {filename, body, encoding?, type?}. */
        body?: unknown;
        /** Only for a binary body, which is then a base64 string. */
        encoding?: "base64";
      }, options?: Options<Raw>): Answer<Raw, {
        status: number;
        /** By their names in lower case. */
        headers: Record<string, string>;
        /** Parsed if it is JSON or a form, null if it is empty, and otherwise a string. */
        body: any;
        /** Present if the body is binary. */
        encoding?: "base64";
        /** The path of the next page, if the Link header names one. */
        next?: string;
      }>;
    };
  }
}
declare const github: Mcprt.Server<"github">;

declare namespace Mcprt {
  interface Tools {
    "linear": {
      /**
       * List the issues that match, across pages, up to max.
       * Takes any filter of list_issues. If hasNextPage is true, pass cursor back to go on after all count issues. If the result is truncated, do not: that would skip those you have not seen. Repeat the call with a lower max.
       * @remarks The integration adds this operation to its server's tools. A script can call it, and another integration cannot.
       */
      list_all_issues<Raw extends boolean = false>(args?: {
        team?: string;
        state?: string;
        assignee?: string;
        query?: string;
        /** The most issues to return. @default 1000 @minimum 1 @maximum 10000 */
        max?: number;
        /** Where an earlier listing stopped. */
        cursor?: string;
      }, options?: Options<Raw>): Answer<Raw, any>;
      /** List issues. */
      list_issues<Raw extends boolean = false>(args?: {
        /** The team's name or id. */
        team?: string;
        /** Only issues that were updated after this date. */
        updatedAt?: string;
        limit?: number;
        cursor?: string;
      }, options?: Options<Raw>): Answer<Raw, any>;
    };
  }
}
declare const linear: Mcprt.Server<"linear">;

declare namespace Mcprt {
  interface Tools {
    "notion": {
      /**
       * Search, and fetch the pages that were found.
       * Takes any argument of notion-search. Each hit gains a page, or an error if it could not be fetched.
       * @remarks The integration adds this operation to its server's tools. A script can call it, and another integration cannot.
       */
      search_and_fetch<Raw extends boolean = false>(args: {
        query: string;
        /** How many hits to fetch. @default 5 @minimum 1 @maximum 25 */
        page_size?: number;
      }, options?: Options<Raw>): Answer<Raw, any>;
      /** Create pages. */
      "notion-create-pages"<Raw extends boolean = false>(args: {
        pages: null | {
          properties: Record<string, string>;
          /** The page's body, in Markdown. */
          content?: string;
        }[];
        parent?: {
          page_id: string;
        };
      }, options?: Options<Raw>): Answer<Raw, any>;
    };
  }
}
declare const notion: Mcprt.Server<"notion">;
