// Calls that end in an exception: every third of a method, and those of one of two handlers. Prints how many.
#include <cstdio>
#include <stdexcept>
#include <unistd.h>

#define APART __attribute__((noipa))

namespace shop {
struct Cart {
    APART int add(int item) {
        if (item % 3 == 0) throw std::runtime_error("sold out");
        return total += item;
    }
    int total = 0;
};
}

APART void fails() { throw std::runtime_error("no"); }
APART void works() {}
void (*volatile handlers[])() = {fails, works};

// Its constant reads as a `ret`, and must not get a probe.
extern "C" int constant();
#ifdef __x86_64__
asm(".text; .type constant, @function; constant: mov 1f(%rip), %eax; ret; 1: .long 0x9090c390; .size constant, .-constant");
const int CONSTANT = 0x9090c390;
#else
asm(".text; .type constant, %function; constant: ldr w0, 1f; ret; 1: .long 0xd65f03c0; .size constant, .-constant");
const int CONSTANT = 0xd65f03c0;
#endif

int main() {
    shop::Cart cart;
    int caught = 0;
    for (volatile int round = 0; round < 30; round = round + 1) {
        try {
            cart.add(round);
        } catch (const std::exception &) {
            caught++;
        }
        try {
            handlers[round % 2]();
        } catch (const std::exception &) {
            caught++;
        }
    }
    std::printf("%d\n", caught);
    return constant() != CONSTANT;
}
