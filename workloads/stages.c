// A fixed amount of work, half in each of two functions. With -DSLOWER, parse adds a quarter to the total.

// About a second in all, which gives enough samples to see 5% in five runs.
#define ROUNDS 350000000L
#ifdef SLOWER
#define PARSE_ROUNDS (ROUNDS + ROUNDS / 2)
#else
#define PARSE_ROUNDS ROUNDS
#endif

// Each round waits for the last, so that its speed does not depend on where the linker puts the loop.
#define STAGE(name) \
  __attribute__((noipa)) unsigned long name(unsigned long state, long rounds) { \
    while (rounds--) state = (state ^ state >> 29) * 0x9e3779b97f4a7c15; \
    return state; \
  }

STAGE(parse)
STAGE(render)

int main(void) { return render(parse(1, PARSE_ROUNDS), ROUNDS) == 0; }
