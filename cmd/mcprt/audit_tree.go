package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// maxTreeSize is about how many bytes of entries a tree holds. It is then printed, and a new tree starts.
const maxTreeSize = 8 << 20

// An auditTree groups entries by session, script and operation, since the log has them interleaved.
type auditTree struct {
	out      io.Writer
	sessions []*auditNode
	// groups has the nodes that may get children. earlier has those of the tree that was printed last.
	groups  map[groupKey]*auditNode
	earlier map[groupKey]bool
	size    int
}

// A groupKey identifies a session, or with action and id one of its scripts or operations.
type groupKey struct{ session, identity, action, id string }

type auditNode struct {
	audit.Entry
	children []*auditNode
	// implied is true if the node has no entry of its own, and Entry is derived from its first child.
	implied bool
	// continued is true if an earlier tree has the start of this node.
	continued bool
}

func (t *auditTree) add(e audit.Entry) {
	key := groupKey{session: e.Session}
	if e.Session == "" { // as in a log from before there were sessions
		key.identity = e.Identity
	}
	siblings := &t.group(&t.sessions, key, e).children
	var group *auditNode
	switch {
	case e.Action == audit.Run:
		key.action, key.id = audit.Run, cmp.Or(e.Call, e.Script)
	case e.Parent != "" || e.Script != "":
		key.action, key.id = audit.Run, cmp.Or(e.Parent, e.Script)
	}
	if key.action == audit.Run {
		group = t.group(siblings, key, e)
		siblings = &group.children
	}
	if e.Action == audit.Operation || e.Operation != "" && e.Action != audit.Run {
		key.action, key.id = audit.Operation, e.Call
		group = t.group(siblings, key, e)
		siblings = &group.children
	}
	if group != nil && group.implied && group.Action == e.Action {
		group.Entry, group.implied = e, false
	} else {
		*siblings = append(*siblings, &auditNode{Entry: e})
	}

	const nodeSize = 600
	t.size += nodeSize + len(e.Arguments) + len(e.Source) + len(e.Identity) + len(e.Client) + len(e.Integration) + len(e.Server) + len(e.Tool) + len(e.Rule)
	if t.size > maxTreeSize {
		t.flush()
	}
}

// group returns the node with the key. If there is none, it derives one from e and appends it to siblings.
func (t *auditTree) group(siblings *[]*auditNode, key groupKey, e audit.Entry) *auditNode {
	if t.groups[key] != nil {
		return t.groups[key]
	} else if t.groups == nil {
		t.groups = map[groupKey]*auditNode{}
	}
	node := &auditNode{implied: true, continued: t.earlier[key], Entry: audit.Entry{
		Action: key.action, Time: e.Time, Session: e.Session, Identity: e.Identity, Client: e.Client,
		Integration: e.Integration, Operation: e.Operation, Script: e.Script,
	}}
	t.groups[key], *siblings = node, append(*siblings, node)
	return node
}

// flush prints the tree and empties it.
func (t *auditTree) flush() {
	for i, session := range t.sessions {
		title := "No session"
		if session.Session != "" {
			title = "Session " + logWord(session.Session)
		}
		if i > 0 || t.earlier != nil {
			fmt.Fprintln(t.out)
		}
		fmt.Fprintf(t.out, "%s, %s: %s%s\n", title, session.Time.Local().Format("Mon 2006-01-02"), caller(session.Entry), session.continuation())
		t.printChildren(session, session, "")
	}
	t.earlier = map[groupKey]bool{}
	for key := range t.groups {
		t.earlier[key] = true
	}
	t.sessions, t.groups, t.size = nil, nil, 0
}

func (t *auditTree) printChildren(session, parent *auditNode, indent string) {
	for i, node := range parent.children {
		branch, below := "├─ ", indent+"│  "
		if i == len(parent.children)-1 {
			branch, below = "└─ ", indent+"   "
		}
		layout := time.TimeOnly
		if !dayOf(node.Time.Local()).start.Equal(dayOf(session.Time.Local()).start) {
			layout = time.DateTime
		}
		line := node.Time.Local().Format(layout) + "  " + node.title(parent) + node.continuation()
		if !node.implied {
			line += "  " + verdict(node.Entry)
		}
		if node.Identity != parent.Identity || node.Client != parent.Client {
			line += "  [" + caller(node.Entry) + "]"
		}
		fmt.Fprintln(t.out, indent+branch+line)

		margin := below + "   "
		if node.children != nil {
			margin = below + "│  "
		}
		if node.Arguments != "" && node.Arguments != "{}" {
			fmt.Fprintln(t.out, margin+terminal.Reveal(node.Arguments))
		}
		for line := range strings.Lines(terminal.Reveal(node.Source)) {
			fmt.Fprintln(t.out, margin+"> "+strings.TrimSuffix(line, "\n"))
		}
		t.printChildren(session, node, below)
	}
}

func (n *auditNode) continuation() string {
	if n.continued {
		return " (continued)"
	}
	return ""
}

func (n *auditNode) title(parent *auditNode) string {
	if n.Action == audit.Run {
		return "script " + logWord(fmt.Sprintf("%.12s", cmp.Or(n.Script, n.SHA256, n.Call, "-")))
	}
	title := logWord(n.Action)
	if subject := auditSubject(n.Entry); subject != "" {
		title += " " + logWord(subject)
	}
	if n.Integration != "" && n.Integration != n.Server && n.Action != audit.Operation && parent.Action != audit.Operation {
		title += " through " + logWord(n.Integration)
	}
	return title
}

// verdict says how a request ended, and what or who decided.
func verdict(e audit.Entry) string {
	var parts []string
	add := func(lead, text string) {
		if text != "" {
			parts = append(parts, lead+text)
		}
	}
	approval, person := "approval ", "by "
	switch {
	case e.Action == audit.Approve, e.Action == audit.Deny:
	case e.Decision == audit.Denied:
		add("", "DENIED")
		if e.By == "" {
			approval = "asked for approval "
		}
		person = "refused by "
		if e.Outcome != audit.Denied {
			add("", logWord(e.Outcome))
		}
	default:
		add("", logWord(e.Outcome))
		if e.Duration > 0 {
			add("", e.Duration.Round(100*time.Microsecond).String())
		}
		if e.Rule != "" || e.Approval != "" {
			person = "approved by "
		}
	}
	add("rule: ", terminal.Reveal(terminal.Line(e.Rule)))
	add(person, logWord(e.By))
	add(approval, logWord(e.Approval))
	return strings.Join(parts, ", ")
}

func caller(e audit.Entry) string {
	if e.Client == "" {
		return logWord(e.Identity)
	}
	return logWord(e.Identity) + ", client " + logWord(e.Client)
}

// logWord returns a name from the log as one word, so that the name cannot pass for a verdict or for another line.
func logWord(name string) string {
	if name == "" {
		return ""
	}
	return terminal.Reveal(terminal.Quote(name))
}
