// A recursive function whose work is at the bottom, with a few instructions from a header.
volatile long sink, deepest;

#include "descent.h"

__attribute__((noinline)) void descend(int depth) {
  note_depth(depth);
  if (depth == 0) {
    for (long i = 0; i < 80000000; i++) sink += i;
    for (long i = 0; i < 20000000; i++) sink ^= i;
    return;
  }
  descend(depth - 1);
  sink++;
}

int main(void) {
  descend(5);
}
