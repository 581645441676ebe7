// Runs x86-64 code that it has generated, which keeps no frame pointer.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define APART __attribute__((noipa, unused))
#ifndef DEPTH
#define DEPTH 2
#endif

typedef void Generated(long, void *);

// sub $8, %rsp; call *%rsi; add $8, %rsp; ret
static const char TRAMPOLINE[] = "\x48\x83\xec\x08\xff\xd6\x48\x83\xc4\x08\xc3";
// push %rbp; xor %ebp, %ebp; 4 times push %rbp; call *%rsi; add $32, %rsp; pop %rbp; ret
static const char WIDE[] = "\x55\x31\xed\x55\x55\x55\x55\xff\xd6\x48\x83\xc4\x20\x5d\xc3";
// The same, with a call of the code that lies 32 bytes before it.
static const char RELAY[] = "\x55\x31\xed\x55\x55\x55\x55\xe8\xd4\xff\xff\xff\x48\x83\xc4\x20\x5d\xc3";
static char *code;

APART static void spin(long rounds) {
    for (unsigned long x = 1; rounds; rounds--) {
        x = x * x + rounds;
        __asm__ volatile("" : "+r"(x));
    }
}

APART static void nested(long depth) {
    ((Generated *)code)(depth ? depth - 1 : 300000000, depth ? nested : spin);
}

APART static void outer(void) {
#ifdef ENTRY
    ((Generated *)(code + ENTRY))(300000000, spin);
#else
    nested(DEPTH);
#endif
}

// Describes the wide code, whose caller is then found without a guess.
APART static void write_jitdump(void) {
    static const char table[] =
        "\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0"
        "\x14\0\0\0\x1c\0\0\0\xd0\xff\xff\xff\x0f\0\0\0\0\x47\x0e\x30\x86\x02\0\0";
    uint64_t start = (uint64_t)code + 32;
    uint64_t header[] = {0x14a695444, 62ul << 32 | 40, 0, 0, 0};
    uint64_t unwinding[] = {88ul << 32 | 4, 0, 48, 0, 0};
    uint64_t load[] = {64ul << 32, 0, 0, start, start, sizeof WIDE - 1, 0};
    int file = open("jit-1.dump", O_RDWR | O_CREAT | O_TRUNC, 0600);
    write(file, header, sizeof header);
    write(file, unwinding, sizeof unwinding);
    write(file, table, 48);
    write(file, load, sizeof load);
    write(file, "wide\0\0\0", 8);
    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
}

int main(void) {
    code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, TRAMPOLINE, sizeof TRAMPOLINE);
    memcpy(code + 32, WIDE, sizeof WIDE);
    memcpy(code + 64, RELAY, sizeof RELAY);
#ifdef JITDUMP
    write_jitdump();
#endif
    outer();
    return 0;
}
