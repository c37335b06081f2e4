package mcptest

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Main serves stdio, and exits when its input ends. Its own options are:
//
//	chatty         write a banner and JSON log lines to stdout
//	die            exit at once
//	start=TIME     wait before reading
//	orphan         start a grandchild that ignores SIGTERM and holds stdout open
//	discover=HOW   on server/discover: "exit", stay "silent", or "hang" for good
//	call=HOW       on the first tools/call in the journal: the same, "garbage" or "dots"
//	call=busy      on that call, read no further until the journal has "resume"
//	deaf           stop reading after the first catalogue in the journal
//
// The journal gets "started PID", and "orphan PID".
func Main(o Options) {
	if o.has("be-orphan") {
		signal.Ignore(syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
		o.note("orphan %d", os.Getpid())
		time.Sleep(5 * time.Minute)
		return
	}
	o.note("started %d", os.Getpid())
	if o.has("die") {
		fmt.Fprintln(os.Stderr, "starting\nfatal: no database; token", os.Getenv("DB_TOKEN"))
		syscall.Exit(9)
	}
	if o.has("orphan") {
		startOrphan(o)
	}
	if delay, err := time.ParseDuration(o.value("start")); err == nil {
		time.Sleep(delay)
	}
	input, filtered := io.Pipe()
	go func() {
		filter(o, filtered)
		time.Sleep(20 * time.Millisecond) // for a cancelled tool to note it
		syscall.Exit(0)                   // os.Exit would linger under the race detector
	}()
	_ = newServer(o).Run(context.Background(), &mcp.IOTransport{Reader: input, Writer: os.Stdout})
}

func startOrphan(o Options) {
	self, _ := os.Executable()
	before := Count(o.value("journal"), "orphan")
	orphan := exec.Command(self, "be-orphan", "journal="+o.value("journal"))
	orphan.Args[0], orphan.Stdout = os.Args[0], os.Stdout
	for err := orphan.Start(); err == nil && Count(o.value("journal"), "orphan") == before; {
		time.Sleep(10 * time.Millisecond)
	}
}

// filter passes standard input on to the server, but for the chosen faults.
func filter(o Options, server io.Writer) {
	input := bufio.NewReader(os.Stdin)
	for {
		if o.has("chatty") {
			fmt.Print("Server v1 ready!\r\n", `{"level":"info","id":1,"msg":"listening"}`+"\n", "\n[1,2]\n",
				`got: {"jsonrpc":"2.0","id":4,"result":{}}`+"\n")
		}
		line, err := input.ReadBytes('\n')
		if err != nil {
			return
		}
		how, firstFault := "", Count(o.value("journal"), "fault") == 0
		switch {
		case bytes.Contains(line, []byte(`"server/discover"`)):
			how = o.value("discover")
		case bytes.Contains(line, []byte(`"tools/call"`)) && firstFault:
			how = o.value("call")
		case bytes.Contains(line, []byte(`"cursor"`)) && o.has("deaf") && firstFault:
			_, _ = server.Write(line)
			how = "hang"
		}
		if how != "" {
			o.note("fault %s", how)
		}
		switch how {
		case "exit":
			syscall.Exit(1)
		case "hang":
			time.Sleep(5 * time.Minute)
		case "garbage":
			head, _, _ := bytes.Cut(line, []byte(`"method"`))
			fmt.Printf("%s\"result\":{\"content\":[\n", head)
		case "busy":
			for Count(o.value("journal"), "resume") == 0 {
				time.Sleep(10 * time.Millisecond)
			}
			_, _ = server.Write(line)
		case "dots":
			fmt.Print("working...")
			fallthrough
		case "":
			_, _ = server.Write(line)
		}
	}
}
