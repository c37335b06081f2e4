package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

// openWhole returns a runtime with the servers one and two, and the first of those servers.
func openWhole(t *testing.T, opts runtime.Options) (*runtime.Runtime, *httptest.Server) {
	var servers []*httptest.Server
	for _, name := range []string{"one", "two"} {
		server := httptest.NewServer(mcptest.Handler(mcptest.Options{"whole=" + name}))
		t.Cleanup(server.Close)
		servers = append(servers, server)
		opts.Servers = append(opts.Servers, runtime.Server{Name: name, URL: server.URL, AllowInsecureHTTP: true})
	}
	rt, err := runtime.Open(&opts)
	check(t, err)
	t.Cleanup(func() { check(t, rt.Close()) })
	return rt, servers[0]
}

func printsWith[T any](t *testing.T, want string) func(T, error) {
	return func(got T, err error) {
		t.Helper()
		if text := fmt.Sprintf("%+v", got); err != nil || !strings.Contains(text, want) {
			t.Errorf("got %s, %v; want %s", text, err, want)
		}
	}
}

func TestAProgramHasResourcesPromptsAndCompletion(t *testing.T) {
	rt, _ := openWhole(t, runtime.Options{Approve: func(_ context.Context, call policies.Call) error {
		if call.Server == "two" && call.Prompt == "Greet" {
			return errors.New("not today")
		}
		return nil
	}})
	ctx := t.Context()
	printsWith[[]runtime.Resource](t, "URI:pic://logo Name:pic://logo")(rt.Resources(ctx, "one"))
	printsWith[[]runtime.Resource](t, "URI:note://made/{id} Name:made")(rt.Templates(ctx, "one"))
	printsWith[[]runtime.Prompt](t, "Name:Greet Description:Says hello. Arguments:[{Name:who Description: Required:true}]")(rt.Prompts(ctx, "one"))
	printsWith[[]runtime.Message](t, "{Role:user Content:{Type:text Text:one greets Ada")(rt.Prompt(ctx, "one", "Greet", map[string]string{"who": "Ada"}))
	printsWith[[]string](t, "[one note://made/{id} 4]")(rt.Complete(ctx, runtime.Completion{Integration: "one", Template: "note://made/{id}", Argument: "id", Value: "4"}))
	printsWith[string](t, "Use one for zebras")(rt.Instructions(ctx, "one"))
	if _, err := rt.Prompt(ctx, "two", "Greet", nil); !errors.Is(err, runtime.Denied) {
		t.Errorf("the hook was not heeded: %v", err)
	}
}

func TestASubscriptionOutlastsItsConnection(t *testing.T) {
	rt, server := openWhole(t, runtime.Options{})
	updates := make(chan string, 100)
	check(t, rt.Subscribe(t.Context(), "one", "note://all/1", func(uri string) { updates <- uri }))
	server.CloseClientConnections()
	if uri := <-updates; uri != "note://all/1" { // a change may have been missed
		t.Errorf("got %s", uri)
	}
	_, err := rt.Call(t.Context(), runtime.Request{Integration: "one", Tool: "touch"})
	check(t, err)
	<-updates
}

func TestAToolSetFollowsLinksAndGivesTypedBlocks(t *testing.T) {
	rt, _ := openWhole(t, runtime.Options{})
	set, ctx := rt.ToolSet(), t.Context()
	printsWith[[]runtime.Tool](t, "Name:read_resource Integration: ")(set.Tools(ctx))
	printsWith[string](t, "two__* says, of its own tools only:\n> Use two for zebras")(set.Instructions(ctx), nil)
	const link = "mcprt://two/note://made/7"
	reads(t, set, "two__link", "{}", link)
	reads(t, set, "read_resource", `{"uri":"`+link+`"}`, "two has note://made/7")
	printsWith[*runtime.Result](t, "two has note://made/7")(rt.Read(ctx, "two", link))

	blocks := printsWith[*runtime.Response]
	blocks(t, "{Type:text Text:taken Data:[] MIMEType: URI:} {Type:image Text: Data:[80 78 71] MIMEType:image/png URI:}] IsError:false")(set.CallBlocks(ctx, "one__screenshot", nil))
	blocks(t, link)(set.CallBlocks(ctx, "two__link", nil))
	blocks(t, "IsError:true")(set.CallBlocks(ctx, "one__nothing", nil))

	narrow := set.Narrow(policies.Restriction{Allow: []string{"two__link"}})
	if tools, err := narrow.Tools(ctx); err != nil || len(tools) != 1 {
		t.Errorf("a narrow set has %d tools, %v", len(tools), err)
	}
	if _, err := narrow.Invoke(ctx, runtime.Request{Tool: "read_resource", Arguments: []byte(`{"uri":"` + link + `"}`)}); !errors.Is(err, runtime.Denied) {
		t.Errorf("a narrow set has read: %v", err)
	}
}
