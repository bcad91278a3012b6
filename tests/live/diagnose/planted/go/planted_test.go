package planted

import "testing"

var debug bool
var calls int

func TestVictim(t *testing.T) {
	if debug {
		t.Fatal("debugging is on")
	}
}

func TestRepeat(t *testing.T) {
	if calls++; calls > 1 {
		t.Fatal("already called")
	}
}

func TestPolluter(t *testing.T) {
	debug = true
}
