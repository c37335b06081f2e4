package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

const awkwardTools = `[
{"name":"shoot","inputSchema":{"type":"object","properties":{"scale":{"type":"string","default":"css"}},"required":["scale"],"additionalProperties":false}},
{"name":"find","inputSchema":{"$ref":"#/$defs/find","$defs":{"find":{"properties":{"ids[]":{"type":"array"},"max":{"type":"integer"}},"required":["ids[]"]}}}}]`

func TestAGatewaysClientGetsSchemasAndCallsThatWork(t *testing.T) {
	u := newUser(t)
	u.write("extra.json", awkwardTools)
	u.add("http extra=" + filepath.Join(u.home, "extra.json"))
	u.configureMore(patient)
	g := u.serveHTTP()
	u.sees(g.list(), `"ids":{"items":{},"type":"array"|"ids":{"type":"array","items":{}`, `"required":\["ids"\]`, `!"\$ref"`)
	for _, tc := range [][3]string{
		{"find", `{"ids":"[1.10]","max":"9007199254740993"}`, `{"ids\[\]":\[1.10\],"max":9007199254740993}`},
		{"echo", `{"tags":"a","done":"true","filter":"{\"z\":1}","pin":"007"}`, `{"tags":\["a"\],"done":true,"filter":{"z":1},"pin":"007"}`},
		{"echo", `"{\"id\":1}"`, `{"id":1}`},
		{"shoot", `{}`, `{"scale":"css"}`},
		// The server is the judge of these, and takes them.
		{"shoot", `{"scale":null,"reason":"why not"}`, `{"scale":null,"reason":"why not"}`},
		{"echo", `{"id":"ENG-1","limit":251}`, `{"id":"ENG-1","limit":251}`},
	} {
		u.sees(g.call("acme__"+tc[0], tc[1]), `"structuredContent":`+tc[2])
	}

	// A command keeps the server's names, and is checked first.
	u.sees(u.run("search", "find"), `acme.find\("?ids\[\]`)
	u.sees(u.run("call", "acme", "find", "ids[]=a"), `{"ids\[\]":\["a"\]}`)
	u.sees(u.run("call", "acme", "shoot"), `{"scale":"css"}`)
	u.sees(u.run("call", "acme", "shoot", "--no-validate"), `{}`)
	u.sees(u.run("call", "acme", "echo", "title:=null"), `{"title":null}`)
	u.sees(u.fails("call", "acme", "echo", `id:="1"`), `"id" must be integer`)
}

func TestDoctorNamesWhatAModelAPIWouldRefuse(t *testing.T) {
	u := newUser(t)
	u.write("extra.json", awkwardTools)
	u.add("http extra=" + filepath.Join(u.home, "extra.json"))
	u.sees(u.run("doctor", "acme"), "!models")

	tools := []string{
		`{"name":"tree","inputSchema":{"type":"object","properties":{"child":{"$ref":"#"}}}}`,
		`{"name":"` + strings.Repeat("long", 13) + `","inputSchema":{"type":"object"}}`,
	}
	for i := range 128 {
		tools = append(tools, fmt.Sprintf(`{"name":"many%d","inputSchema":{"type":"object"}}`, i))
	}
	u.write("extra.json", "["+strings.Join(tools, ",")+"]")
	u.sees(u.run("doctor", "acme"), `warning +models acme +the schema of "tree" contains itself`, `Cursor leaves out 1 tool .*acme__longlong`,
		`offers 1\d\d tools.* over 128 \(acme has 1\d\d\)\s+fix: .*include or exclude.*serve --code`)
	u.configureMore(`exclude = ["many*", "long*", "tree"]`)
	u.sees(u.run("doctor", "acme"), "!models")
}
