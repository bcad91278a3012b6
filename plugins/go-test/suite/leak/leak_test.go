// Package leak fails after all its tests have passed.
package leak

import (
	"fmt"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	m.Run()
	fmt.Println("found unexpected goroutines")
	os.Exit(1)
}

func TestFine(t *testing.T) {}
