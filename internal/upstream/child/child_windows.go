package child

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A group is a job object that kills its processes when its handle is closed,
// which the system does when this process ends.
type group struct{ job windows.Handle }

func startInGroup(cmd *exec.Cmd) (*group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g := &group{job}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		// In its own console group the child does not get Ctrl-C, so mcprt can cancel its calls properly.
		// It starts suspended, or it could start a child of its own before it is in the job.
		attributes(cmd).CreationFlags |= windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_SUSPENDED
		err = cmd.Start()
	}
	if err == nil {
		var assignErr error
		err = cmd.Process.WithHandle(func(process uintptr) {
			assignErr = windows.AssignProcessToJobObject(job, windows.Handle(process))
			if assignErr == nil {
				assignErr = resume(process)
			}
		})
		err = errors.Join(err, assignErr)
		if err != nil {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
	}
	if err != nil {
		g.kill()
		return nil, err
	}
	return g, nil
}

// ntResumeProcess takes the place of ResumeThread, since os/exec closes the thread's handle.
var ntResumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

func resume(process uintptr) error {
	if status, _, _ := ntResumeProcess.Call(process); windows.NTStatus(status) != windows.STATUS_SUCCESS {
		return windows.NTStatus(status)
	}
	return nil
}

// KeepArguments makes sure that cmd's program gets its arguments as they are. Windows hands a
// batch file, such as npx.cmd, to cmd.exe, which acts on characters that os/exec does not escape.
func KeepArguments(cmd *exec.Cmd) error {
	if cmd.Err != nil || !isBatchFile(cmd.Path) {
		return nil
	}
	line, err := batchLine(cmd.Path, cmd.Args[1:])
	if err != nil {
		return err
	}
	system, err := windows.GetSystemDirectory()
	cmd.Path, attributes(cmd).CmdLine = filepath.Join(system, "cmd.exe"), line
	return err
}

func attributes(cmd *exec.Cmd) *syscall.SysProcAttr {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	return cmd.SysProcAttr
}

func (g *group) terminate() { _ = windows.TerminateJobObject(g.job, 1) }

func (g *group) kill() { _ = windows.CloseHandle(g.job) }

func isDrained(*os.File) (drained, known bool) { return false, false }
