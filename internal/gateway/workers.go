package gateway

import "time"

const workerIdleTimeout = 5 * time.Second

// A workerPool runs each task at once, on a goroutine that it reuses. A call needs a
// deep stack, and growing new stacks took a twentieth of a busy gateway's time.
type workerPool chan func()

func (p workerPool) run(task func()) {
	select {
	case p <- task:
	default:
		go p.work(task)
	}
}

func (p workerPool) work(task func()) {
	for idle := time.NewTimer(workerIdleTimeout); ; {
		task()
		idle.Reset(workerIdleTimeout)
		select {
		case task = <-p:
		case <-idle.C:
			return
		}
	}
}
