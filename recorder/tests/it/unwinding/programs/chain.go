// Goroutines that compute and allocate, so that the runtime's own stacks are sampled too.
package main

import "sync"

var kept [][]byte

//go:noinline
func spin(rounds int) (x int) {
	for ; rounds > 0; rounds-- {
		x = x*x + rounds
	}
	return x
}

//go:noinline
func inner() int { return spin(100_000_000) + 1 }

//go:noinline
func outer() int { return inner() + 1 }

func main() {
	var group sync.WaitGroup
	for i := 0; i < 3; i++ {
		group.Add(1)
		go func() { outer(); group.Done() }()
	}
	for i := 0; i < 500_000; i++ {
		kept = append(kept[:i%1000], make([]byte, 500))
	}
	group.Wait()
}
