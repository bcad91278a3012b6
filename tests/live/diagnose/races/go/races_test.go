package races

import (
	"runtime"
	"sync/atomic"
	"testing"
)

func TestGoroutine(t *testing.T) {
	// On one processor, the goroutine runs to its end unless it is paused.
	runtime.GOMAXPROCS(1)
	var saved int32
	ready := make(chan bool)
	go func() {
		close(ready)
		atomic.StoreInt32(&saved, 1) // late goroutine
	}()
	<-ready
	if atomic.LoadInt32(&saved) == 0 {
		t.Fatal("nothing was saved")
	}
}
