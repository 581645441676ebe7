// Two callers at the same depth take turns at calling C, for as many microseconds and turns as the arguments say.
// The first may be two lengths, one for each caller.
package main

/*
#include <time.h>

static inline __attribute__((always_inline)) void work(long microseconds) {
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do {
        for (volatile int i = 0; i < 10000; i++) {}
        clock_gettime(CLOCK_MONOTONIC, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 < microseconds);
}

__attribute__((noipa)) static void leaf_a(long microseconds) { work(microseconds); }
__attribute__((noipa)) static void leaf_b(long microseconds) { work(microseconds); }
*/
import "C"

import (
	"os"
	"strconv"
	"strings"
)

//go:noinline
func caller_a(length int) { C.leaf_a(C.long(length)) }

//go:noinline
func caller_b(length int) { C.leaf_b(C.long(length)) }

func main() {
	lengths := strings.Split(os.Args[1], ",")
	a, _ := strconv.Atoi(lengths[0])
	b, _ := strconv.Atoi(lengths[len(lengths)-1])
	turns, _ := strconv.Atoi(os.Args[2])
	for ; turns > 0; turns -= 2 {
		caller_a(a)
		caller_b(b)
	}
}
