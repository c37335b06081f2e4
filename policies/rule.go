package policies

// A Rule judges the arguments of calls to some of a server's tools.
type Rule struct {
	// Tools lists the tools that the rule is about.
	Tools []string
}
