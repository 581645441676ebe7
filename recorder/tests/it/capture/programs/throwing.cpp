// Every third call of a method ends in an exception. Prints how many were caught.
#include <cstdio>
#include <stdexcept>

namespace shop {
struct Cart {
    __attribute__((noinline, noclone)) int add(int item) {
        if (item % 3 == 0) throw std::runtime_error("sold out");
        return total += item;
    }
    int total = 0;
};
}

int main() {
    shop::Cart cart;
    int caught = 0;
    for (int item = 0; item < 30; item++) {
        try {
            cart.add(item);
        } catch (const std::exception &) {
            caught++;
        }
    }
    std::printf("%d\n", caught);
}
