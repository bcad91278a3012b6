package shop

import (
	"os"
	"path/filepath"
	"testing"
)

// act counts a test's attempts, and does what the letter in $PLAN_<key> says.
func act(t *testing.T, key string) {
	counter := filepath.Join(os.Getenv("STATE"), key)
	seen, _ := os.ReadFile(counter)
	os.WriteFile(counter, append(seen, '.'), 0o644)
	plan := os.Getenv("PLAN_" + key)
	if len(plan) > len(seen) {
		plan = plan[:len(seen)+1]
	}
	switch ("P" + plan)[len(plan)] {
	case 'T':
		t.Fatalf("no reply in %d ms", os.Getpid())
	case 'N':
		t.Fatal("no such name")
	case 'S':
		t.Skip("not today")
	case 'K':
		panic("lost")
	}
}

func TestPay(t *testing.T) {
	if !t.Run(`it's "a+b" [1]`, func(t *testing.T) { act(t, "pay") }) {
		return
	}
	t.Run("after", func(t *testing.T) { act(t, "after") })
}

func TestPayMore(t *testing.T) { act(t, "more") }

func TestShip(t *testing.T) { act(t, "ship") }

func TestLast(t *testing.T) { act(t, "last") }
