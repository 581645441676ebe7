// Throws an exception that nothing catches, from inside a sort.
#include <algorithm>
#include <stdexcept>
#include <vector>

namespace shop {
template <class Item> struct Shelf {
    std::vector<Item> items;

    __attribute__((noinline)) void tidy() {
        std::sort(items.begin(), items.end(), [](Item a, Item b) {
            if (a == b) throw std::logic_error("twice");
            return a < b;
        });
    }
};
}

int main(int count, char **) {
    shop::Shelf<int> shelf{{3, count, 2, 1}};
    shelf.tidy();
    return shelf.items[0];
}
