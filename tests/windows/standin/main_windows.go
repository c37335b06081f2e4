// Command standin plays the other Windows programs in the tests:
//
//	server OPTION...  a stdio server, as in mcptest, which first writes its command line to line.txt
//	browse URL        a browser, which follows the redirects
//	await PID         waits until that process has ended
//	kill PID          ends that process at once, as the task manager does
//	open-job ARG...   runs a command in a job that it may leave, and then ends the job, as sshd does
//	closed-job ARG... does the same with a job that cannot be left
package main

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

func main() {
	var err error
	switch role, args := os.Args[1], os.Args[2:]; role {
	case "browse":
		err = browse(args[0])
	case "await", "kill":
		err = await(args[0], role == "kill")
	case "open-job":
		err = runInJob(args, windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK)
	case "closed-job":
		err = runInJob(args, 0)
	case "be-orphan": // the child that a server starts
		mcptest.Main(os.Args[1:])
	case "server":
		err = os.WriteFile("line.txt", []byte(windows.UTF16PtrToString(windows.GetCommandLine())), 0o600)
		mcptest.Main(args)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func browse(address string) error {
	page, err := http.Get(address)
	if err != nil {
		return err
	}
	return page.Body.Close()
}

func await(pid string, kill bool) error {
	id, err := strconv.ParseUint(pid, 10, 32)
	if err != nil {
		return err
	}
	process, err := windows.OpenProcess(windows.SYNCHRONIZE|windows.PROCESS_TERMINATE, false, uint32(id))
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) && !kill {
		return nil // it has ended already
	}
	if err == nil && kill {
		err = windows.TerminateProcess(process, 1)
	}
	if err == nil {
		_, err = windows.WaitForSingleObject(process, windows.INFINITE)
	}
	return err
}

func runInJob(args []string, flags uint32) error {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = flags
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err := errors.Join(err, windows.AssignProcessToJobObject(job, windows.CurrentProcess())); err != nil {
		return err
	}
	if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return windows.TerminateJobObject(job, 0)
}
