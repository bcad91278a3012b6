// Package race writes one variable from two goroutines.
package race

import "testing"

func TestRace(t *testing.T) {
	count, done := 0, make(chan bool)
	go func() { count++; done <- true }()
	count++
	<-done
}
