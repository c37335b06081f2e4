package upstream

import (
	"net/http"
	"testing"
)

func TestAnAnswerMayComeOnTheSideStream(t *testing.T) {
	answers := make(chan string, 1)
	f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
		if r.Method != methodCallTool {
			return false
		}
		answers <- r.result()
		return reply(w, r, http.StatusAccepted, "")
	})
	f.intercept("GET ", func(w http.ResponseWriter, r *http.Request) {
		writeEvents(w, ": open\n\n")
		select {
		case answer := <-answers:
			writeEvents(w, "data: "+answer+"\n\n")
		case <-r.Context().Done():
		}
		<-r.Context().Done()
	})
	f.works(f.client())
}
