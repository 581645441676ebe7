// Inlined into descent.c, which has more lines than this, so a line number fits both.
static inline __attribute__((always_inline)) void note_depth(int depth) {
  deepest = depth;
}
