package surface

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	commandLine = regexp.MustCompile(`(?m)^  ([a-z-]+) `)
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[a-z-]+)( \S+)?  .*?(\(default .*\))?$`)
)

func TestCommandsAndFlags(t *testing.T) {
	var lines []string
	for queue := []string{"mcprt"}; len(queue) > 0; queue = queue[1:] {
		command := queue[0]
		help, err := exec.Command(build.Binary(), append(strings.Fields(command)[1:], "--help")...).Output()
		if err != nil {
			t.Fatalf("%s: %v", command, err)
		}
		lines = append(lines, command)
		for section := range strings.SplitSeq(string(help), "\n\n") {
			switch title, _, _ := strings.Cut(section, "\n"); {
			case title == "Flags:":
				for _, flag := range flagLine.FindAllStringSubmatch(section, -1) {
					takes := map[bool]string{true: "VALUE"}[flag[3] != ""]
					lines = append(lines, strings.Join(strings.Fields(strings.Join([]string{command, flag[2], flag[1], takes, flag[4]}, " ")), " "))
				}
			case strings.HasSuffix(title, "Commands:") || command == "mcprt" && title != "Usage:" && title != "Examples:":
				for _, name := range commandLine.FindAllStringSubmatch(section, -1) {
					queue = append(queue, command+" "+name[1])
				}
			}
		}
	}
	slices.Sort(lines)
	compare(t, "cli.txt", slices.DeleteFunc(lines, func(line string) bool { return strings.HasSuffix(line, " --help -h") }))
}
