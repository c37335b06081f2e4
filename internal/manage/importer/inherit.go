package importer

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/launch"
	"github.com/mcprt/mcprt/internal/secret/credential"
)

// accounts lists the variables by which a kind of server chooses its account or its
// target. Without these variables the server does not fail, but silently uses a default. Such a
// server has one of the words in its name or its command. The most common variable comes first.
var accounts = []struct{ words, variables string }{
	{"aws awslabs amazon eks s3 dynamodb bedrock cloudwatch", `AWS_PROFILE AWS_DEFAULT_PROFILE AWS_REGION AWS_DEFAULT_REGION AWS_CONFIG_FILE
		AWS_SHARED_CREDENTIALS_FILE AWS_ENDPOINT_URL AWS_CA_BUNDLE AWS_ROLE_ARN AWS_WEB_IDENTITY_TOKEN_FILE
		AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN`},
	{"kubernetes kube kubectl k8s eks gke aks helm openshift", "KUBECONFIG"},
	{"gcp gcloud gke bigquery firebase", `GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLOUD_PROJECT GCLOUD_PROJECT
		CLOUDSDK_CONFIG CLOUDSDK_CORE_PROJECT CLOUDSDK_ACTIVE_CONFIG_NAME`},
	{"azure aks", "AZURE_SUBSCRIPTION_ID AZURE_TENANT_ID AZURE_CLIENT_ID AZURE_CLIENT_SECRET AZURE_CONFIG_DIR"},
	{"docker", "DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS_VERIFY"},
}

// inherit carries over the variables that the program got from its client implicitly, if
// there is a sign that the program reads them. It adds a note for the doubtful variables.
func (t *translator) inherit() {
	if !t.client.inherits {
		return
	}
	d := &t.draft
	t.file.note(t.client.title() + ` may pass all your variables to a program, and mcprt passes only HOME, PATH and a few others; ` +
		`for one that a server needs, such as AWS_PROFILE or KUBECONFIG, set env = { NAME = "${NAME}" }`)
	t.inherited = map[string]string{}
	for _, name := range namedVariables(d.Command, d.Args) {
		t.passOn(name)
	}

	line := strings.ToLower(t.name + " " + d.Command + " " + strings.Join(d.Args, " "))
	words := strings.FieldsFunc(line, func(r rune) bool { return !isWordCharacter(r) || r == '_' })
	var likely, possible []string
	for _, account := range accounts {
		names := strings.Fields(account.variables)
		set := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return t.getenv(name) == "" })
		if !slices.ContainsFunc(strings.Fields(account.words), func(word string) bool { return slices.Contains(words, word) }) {
			possible = append(possible, set...)
			continue
		}
		for _, name := range set {
			t.passOn(name)
		}
		if len(set) == 0 && account.words != "docker" { // few who run docker set any
			likely = append(likely, names[0])
		}
	}
	for _, name := range slices.Sorted(slices.Values(t.Variables)) { // as GITHUB_TOKEN is to a server named github
		first, _, found := strings.Cut(name, "_")
		if found && config.IsVariableName(name) && first != "MCP" && first == strings.ToUpper(first) && slices.Contains(words, strings.ToLower(first)) {
			likely = append(likely, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.rules.env)) {
		first, _, found := strings.Cut(name, "_")
		isClaudes := found && slices.Contains(strings.Fields("MCP MAX CLAUDE ANTHROPIC DISABLE OTEL BASH"), first)
		if config.IsVariableName(name) && !isClaudes {
			possible = append(possible, name)
		}
	}

	if names := slices.DeleteFunc(append(likely, possible...), t.isGiven); len(names) > 0 {
		example := names[0]
		slices.Sort(names)
		t.note(`in %s it may have inherited %s; to pass one on, set env = { %s = "${%[3]s}" }`, t.client.title(), strings.Join(slices.Compact(names), ", "), example)
	}
}

// isGiven reports whether the entry sets a variable, or removes it with a null.
func (t *translator) isGiven(name string) bool {
	_, given := t.draft.Env[name]
	return given || t.inherited[name] != "" || object(t.from.peek("env")).Get(name) != nil
}

func (t *translator) passOn(name string) {
	_, set := t.LookupEnv(name)
	switch _, replaced := t.rules.env[name]; {
	case replaced, t.isGiven(name):
	case t.client == gemini && credential.IsName(name): // Gemini CLI withholds these
	case set:
		t.inherited[name] = "${" + name + "}" // without it, a later call fails and takes no default account
	default:
		t.inherited[name] = "${" + name + ":-}"
	}
}

// shellVariable matches $NAME, %NAME% and the $${NAME} that mcprt leaves for the shell.
var shellVariable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:\$(?:env:|\$\{)?|%)([A-Z][A-Z0-9_]+)`)
})

// namedVariables returns the variables that a command line takes from its environment: by a shell,
// or by docker's -e NAME.
func namedVariables(command string, args []string) (names []string) {
	isContainer := strings.Contains(command, "docker") || strings.Contains(command, "podman")
	for i, arg := range args {
		if name, joined := strings.CutPrefix(arg, "--env="); isContainer && config.IsVariableName(name) && (joined || i > 0 && (args[i-1] == "-e" || args[i-1] == "--env")) {
			names = append(names, name)
		} else if launch.IsShellLine(command, args[:i]) {
			for _, match := range shellVariable().FindAllStringSubmatch(arg, -1) {
				names = append(names, match[1])
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return slices.Contains(strings.Fields("HOME LOGNAME PATH PWD SHELL TERM USER APPDATA LOCALAPPDATA USERPROFILE TEMP"), name)
	})
}
