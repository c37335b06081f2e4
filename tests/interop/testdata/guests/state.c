// Takes the place of the C example's notes.c. It reports what it finds, and then spoils it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "json.h"

#define HOST(name) __attribute__((import_module("mcprt.v1"), import_name(#name))) name

void HOST(read_message)(char *ptr);
size_t HOST(output_json)(const char *ptr, size_t len);

static unsigned calls, seed;
static char *volatile heap;

__attribute__((constructor)) static void initialize(void) {
  getentropy(&seed, sizeof seed);
  heap = strdup("clean");
}

static unsigned recurse(unsigned depth) {
  volatile unsigned frame[256] = {depth};
  return frame[0] == -1u ? 0 : recurse(depth + 1) ^ frame[1];
}

__attribute__((export_name("handle")))
void handle(size_t request_len) {
  char *request = calloc(request_len + 1, 1);
  read_message(request);
  const char *tool = json_get(request, "tool");
  char answer[128] =
      "{\"operations\":[{\"name\":\"look\"},{\"name\":\"grow\"},{\"name\":\"crash\"},{\"name\":\"recurse\"}]}";
  if (*tool) sprintf(answer, "{\"calls\":%u,\"heap\":\"%s\",\"seed\":%u}", calls++, heap, seed);
  output_json(answer, strlen(answer));
  strcpy(heap, "dirty");
  if (json_is(tool, "grow")) heap = memset(malloc(4 << 20), 'x', 4 << 20);
  if (json_is(tool, "recurse")) calls = recurse(0);
  if (json_is(tool, "crash")) {
    fputs("no luck with crash\n", stderr);
    abort();
  }
}
