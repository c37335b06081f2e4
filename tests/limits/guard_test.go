//go:build limits && linux

package limits

import (
	"fmt"
	"strings"
)

// guarded is a trial of a call whose argument a is the JSON that n gives, under more lines of its server's entry.
// The output of the command then, if there is one, follows the call's.
func guarded(entry string, value func(n int) string, then ...string) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		u.serve(server{}, entry)
		o := u.run("call", "acme", "tool", "--args", "@"+u.write("a.json", `{"a":`+value(n)+"}"))
		if len(then) > 0 {
			o.output += u.run(then...).output
		}
		return o
	}
}

func requiring(condition string) string {
	return "[[servers.acme.rules]]\ntools = ['*']\nrequire.a = { " + condition + " }"
}

func longText(n int) string { return `"` + letters(n) + `z"` }

var guardLimits = []limit{
	{name: "a rule's list", under: 9999, past: 10_001, read: 32 * miB, works: `done`, exit: 5, refusal: `10,?000.*hint: `,
		try: guarded(requiring("under = ['/out']"), func(n int) string { return "[" + numbered(`"/out/%d"`, n, ",") + "]" })},
	{name: "a rule's path", under: 2000, over: 10 * miB, read: 32 * miB, works: `done`, exit: 5, refusal: `/out.*hint: `,
		try: guarded(requiring("under = ['/out']"), func(n int) string { return `"/out` + strings.Repeat("/a", n) + `"` })},
	{name: "a rule's host", under: 70, over: 5 * miB, read: 32 * miB, works: `done`, exit: 5, refusal: `a\.example.*hint: `,
		try: guarded(requiring("hosts = ['*.a.example']"), func(n int) string { return `"https://` + strings.Repeat("é.", n) + `a.example"` })},
	{name: "arguments in the audit log", under: 4*kiB - 20, past: 4 * kiB, over: 30 * miB, read: 128 * miB, works: `done.*az"`, refusal: `done.*more bytes\]`,
		try: guarded("[audit]\narguments = true", longText, "audit", "--json")},
	{name: "arguments in a question", under: 32*kiB - 20, past: 32 * kiB, read: 32 * miB, works: `az"`, refusal: `more bytes\]`, try: func(u *user, n int) outcome {
		o := guarded("confirm = ['*']", longText, "approvals", "--json")(u, n)
		o.exit -= 5 // the call is denied, since no one can be asked
		return o
	}},
	{name: "a script's text in the audit log", under: 16*kiB - 30, past: 16 * kiB, works: `azz`, refusal: `more bytes\]`, try: func(u *user, n int) outcome {
		o := u.withEngine("[audit]\narguments = true").run("run", u.write("a.js", "return 1 //"+letters(n)+"zz"))
		o.output += u.run("audit", "--json").output
		return o
	}},
	// Only max_tools bounds these, so nothing is refused.
	{name: "changed tools", under: 2000, over: 2000, works: `changed tool "t100"`, refusal: `changed tool "t100"`, try: func(u *user, n int) outcome {
		describe := func(description string) {
			u.serve(server{tools: numbered(`{"name":"t%d","description":"`+description+`","inputSchema":{"type":"object"}}`, n, ",")}, fmt.Sprintf("max_tools = %d", n))
		}
		describe("One.")
		u.run("tools", "acme")
		describe("Two.")
		return u.run("diff", "acme")
	}},
}
