// Holds the text of its standard input in a local array while it works.
#include "spin.h"

int main(void) {
    _Alignas(8) char secret[256];
    if (!fgets(secret, sizeof secret, stdin)) return 1;
    spin(200);
    return !strlen(secret);
}
