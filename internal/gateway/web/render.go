package web

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/text/terminal"
)

//go:embed assets
var assets embed.FS

// templates are parsed on first use, so that no command pays for them at its start.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"reveal": terminal.Reveal,
		"day":    func(t time.Time) string { return t.UTC().Format("2 Jan 2006") },
		"moment": func(t time.Time) string { return t.UTC().Format("2 Jan 15:04:05 UTC") },
	}).ParseFS(assets, "assets/*.html"))
})

// A frame is what every template is given.
type frame struct {
	Name, Title, Notice string
	Home                string
	// Person and FormToken are "" unless someone is signed in.
	Person, FormToken string
	HasNoRights       bool
	Page              any
}

// notices are chosen by the parameter done. A link can thus put no words of its own on a page.
var notices = map[string]string{
	"connected":    "The account is connected. You can go back to your agent.",
	"disconnected": "The account is disconnected.",
	"unrevoked":    "The account is disconnected here, but the service did not confirm it. Remove the gateway's access in that service's settings too.",
	"revoked":      "The token is revoked.",
	"approved":     "Approved. Ask your agent to make the same call again within an hour.",
	"denied":       "Denied. The call was not sent.",
	"signedout":    "You are signed out.",
}

// show answers with the named template.
func (v *visit) show(status int, name, title string, page any) error {
	f := frame{Name: name, Title: title, Notice: notices[v.r.URL.Query().Get("done")], Home: v.settings.PublicURL, Page: page}
	if v.session != nil {
		rights, _ := v.person.Rights(&v.settings.Team)
		f.Person, f.FormToken, f.HasNoRights = v.person.Name, v.formToken(), len(rights.Allow) == 0
	}
	var body bytes.Buffer
	for _, part := range []string{"top", name, "bottom"} {
		if err := templates().ExecuteTemplate(&body, part, f); err != nil {
			return err
		}
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = body.WriteTo(v.w) // the browser may have gone
	return nil
}

func (v *visit) problem(status int, title, text string) error {
	return v.show(status, "problem", title, text)
}

func (v *visit) stylesheet() error {
	v.w.Header().Set("Content-Type", "text/css; charset=utf-8") // the system's table of types may be wrong
	http.ServeFileFS(v.w, v.r, assets, "assets/style.css")
	return nil
}

// sentence returns an error's message with a capital and a full stop.
func sentence(message string) string {
	first, size := utf8.DecodeRuneInString(message)
	return string(unicode.ToUpper(first)) + message[size:] + "."
}
