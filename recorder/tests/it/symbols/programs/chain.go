// The tests name these lines by number.
package main

var sink int

//go:noinline
func cold(n int) { sink += n }

func inlinedStep(n int) { cold(n) }

//go:noinline
func outer(n int) {
	inlinedStep(n)
	sink++
}

func main() { outer(sink) }
