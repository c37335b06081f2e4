// The source of home1/skills/relay.wasm, which uses every function of mcprt.v1.
// That module stands for those that users have built, so it is never rebuilt.
//
//   clang --target=wasm32 -Oz -nostdlib -Wl,--no-entry,--strip-all -o relay.wasm relay.c

#define HOST(name) __attribute__((import_module("mcprt.v1"), import_name(#name))) int name(const char *, int)
HOST(call_tool); HOST(list_tools); HOST(read_resource); HOST(start); HOST(wait); HOST(cancel);
HOST(output_json); HOST(output_text); HOST(output_note); HOST(output_result); HOST(output_error);
__attribute__((import_module("mcprt.v1"), import_name("log"))) int log_text(const char *, int);
__attribute__((import_module("mcprt.v1"), import_name("read_message"))) void read_message(char *);

#define TEXT(literal) literal, sizeof literal - 1

static char request[4096], replies[1 << 16];
static int request_size, replies_size;

static int request_has(const char *text, int size) {
  for (int at = 0; at + size <= request_size; at++) {
    int same = 0;
    while (same < size && request[at + same] == text[same]) same++;
    if (same == size) return 1;
  }
  return 0;
}

// keep adds the reply that the host is holding to an array.
static void keep(int size) {
  replies[replies_size] = replies_size ? ',' : '[';
  read_message(replies + ++replies_size);
  replies_size += size;
}

__attribute__((export_name("handle"))) void handle(int size) {
  request_size = size;
  read_message(request);
  if (request_has(TEXT("\"describe\""))) {
    output_json(TEXT("{\"description\":\"Relays.\",\"url\":\"https://relay.example/mcp\",\"handles\":[\"x\"],\"hides\":[\"y\"],"
                     "\"operations\":[{\"name\":\"ask\",\"description\":\"Asks.\",\"input_schema\":{\"type\":\"object\"}},"
                     "{\"name\":\"say\"},{\"name\":\"fail\"}],"
                     "\"servers\":{\"acme\":[\"*\"]},\"resources\":{\"acme\":[\"test://docs/*\"]}}"));
  } else if (request_has(TEXT("\"ask\""))) {
    keep(call_tool(TEXT("{\"server\":\"acme\",\"tool\":\"echo\",\"arguments\":{\"id\":9007199254740993}}")));
    keep(call_tool(TEXT("{\"server\":\"acme\",\"tool\":\"delete_issue\"}")));
    keep(list_tools(TEXT("{\"server\":\"acme\"}")));
    keep(read_resource(TEXT("{\"server\":\"acme\",\"uri\":\"test://docs/guide\"}")));
    keep(start(TEXT("{\"server\":\"acme\",\"tool\":\"echo\"}")));
    keep(wait(TEXT("{\"ids\":[1],\"timeout_ms\":60000}")));
    keep(start(TEXT("{\"server\":\"acme\",\"tool\":\"echo\"}")));
    keep(cancel(TEXT("{\"id\":2}")));
    replies[replies_size] = ']';
    output_json(replies, replies_size + 1);
  } else if (request_has(TEXT("\"say\""))) {
    log_text(TEXT("saying"));
    output_text(request, request_size);
    output_note(TEXT("a note"));
    output_result(TEXT("{\"content\":[]}"));
  } else {
    output_error(TEXT("{\"kind\":\"not_found\",\"message\":\"as asked\"}"));
  }
}
