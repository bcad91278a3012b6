// Package flakehostpause traces the goroutines of a test, and pauses them where flakehost_pauses.json says.
//
// It is compiled as a part of the user's module, so it keeps to syntax that any version of Go reads.
package flakehostpause

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/ioutil"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"
)

const (
	// Naming a goroutine is slow, so a line that has run this often is no longer looked at.
	mostArrivals = 64
	// A scattered pause is made at one site in this many.
	scatterOdds = 4
	stackBytes  = 1 << 16
	testThread  = "the test's goroutine"
)

type site struct {
	Thread string `json:"thread"`
	File   string `json:"file"`
	Line   int    `json:"line"`
}

var plan struct {
	Trace bool
	At    []struct {
		Site          site
		Micros, Times int
	}
	Scatter       *int64
	ScatterMicros int `json:"scatter_micros"`
	Log           bool
}

var (
	// "created by shop.Start in goroutine 6\n\t/src/shop/cart.go:12 +0x2c"
	creator  = regexp.MustCompile(`\ncreated by (\S+).*\n\t.*?([^/\n]+:\d+)`)
	lock     sync.Mutex
	log      *os.File
	arrivals = map[site]int{}
	pausing  int
	stack    = make([]byte, stackBytes)
	// When the next scattered pause may be made. The ends of tests cannot be seen from here.
	nextScatter time.Time
)

func init() {
	helpers := os.Getenv("FLAKEHOST_PAUSES")
	text, err := ioutil.ReadFile(filepath.Join(helpers, "flakehost_pauses.json"))
	if err == nil && json.Unmarshal(text, &plan) == nil && plan.Log {
		name := filepath.Join(helpers, fmt.Sprintf("%d.pauses", os.Getpid()))
		log, _ = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0600)
		emit("ready")
	}
}

func emit(event interface{}) {
	if log != nil {
		_ = json.NewEncoder(log).Encode(event)
	}
}

// goroutine names the caller by where it was started, or is "" for the main one, which runs no test.
func goroutine() string {
	found := creator.FindSubmatch(stack[:runtime.Stack(stack, false)])
	switch {
	case found == nil:
		return ""
	case strings.HasPrefix(string(found[1]), "testing."):
		return testThread
	}
	return "the goroutine started at " + string(found[2])
}

// arrive returns how many microseconds the caller is to pause.
func arrive(file string, line int) int {
	lock.Lock()
	defer lock.Unlock()
	here := site{"", file, line}
	if arrivals[here]++; arrivals[here] > mostArrivals {
		return 0
	}
	if here.Thread = goroutine(); here.Thread == "" {
		return 0
	}
	arrivals[here]++
	if arrivals[here] == 1 && plan.Trace {
		emit(map[string]site{"reached": here})
	}
	if pausing > 0 {
		emit(map[string]site{"meanwhile": here})
	}
	micros := 0
	for _, pause := range plan.At {
		if pause.Site == here && arrivals[here] <= pause.Times {
			emit(map[string]site{"paused": here})
			micros = pause.Micros
		}
	}
	if plan.Scatter != nil && arrivals[here] == 1 && here.Thread != testThread && time.Now().After(nextScatter) {
		if sha256.Sum256([]byte(fmt.Sprint(*plan.Scatter, here)))[0]%scatterOdds == 0 {
			micros = plan.ScatterMicros
			nextScatter = time.Now().Add(10 * time.Duration(micros) * time.Microsecond)
		}
	}
	if micros > 0 {
		pausing++
	}
	return micros
}

// At is called before each statement.
func At(file string, line int) {
	micros := arrive(file, line)
	if micros == 0 {
		return
	}
	time.Sleep(time.Duration(micros) * time.Microsecond)
	lock.Lock()
	defer lock.Unlock()
	pausing--
}
