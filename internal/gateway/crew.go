package gateway

import "time"

// crewPatience is how long a goroutine of a crew waits for another task.
const crewPatience = 5 * time.Second

// A crew is a go statement that reuses its goroutines. A call needs a deep stack,
// and to grow a new one took a twentieth of a busy gateway's time.
type crew chan func()

// run starts a task, and does not wait.
func (c crew) run(task func()) {
	select {
	case c <- task:
	default:
		go c.work(task)
	}
}

func (c crew) work(task func()) {
	for idle := time.NewTimer(crewPatience); ; {
		task()
		idle.Reset(crewPatience)
		select {
		case task = <-c:
		case <-idle.C:
			return
		}
	}
}
