// Unwinds stack copies with libunwind's remote API, with its cache on.
// Arguments: the modules; module N lies at (N + 1) << 32. Input: for each sample, 17 registers, the
// copy's address and size, and the copy. Output: a digest for each, then the nanoseconds.
#include <elf.h>
#include <fcntl.h>
#include <libunwind.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MAX_MODULES = 4096, MAX_FRAMES = 10000 };

// Exported, and what perf uses, but in no header.
int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int, void *);

static struct module { const char *file; const Elf64_Phdr *segments, *search_table; int count; } modules[MAX_MODULES];
static struct { uint64_t registers[17], start, size; } sample;
static char stack[1 << 16];

static void load(struct module *module, const char *path) {
    int file = open(path, O_RDONLY);
    if (file < 0) return;
    module->file = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0);
    const Elf64_Ehdr *header = (const void *)module->file;
    module->segments = (const void *)(module->file + header->e_phoff);
    module->count = header->e_phnum;
    for (int i = 0; i < module->count; i++)
        if (module->segments[i].p_type == PT_GNU_EH_FRAME) module->search_table = &module->segments[i];
    close(file);
}

static const struct module *module_at(unw_word_t address) {
    static const struct module none;
    return (address >> 32) - 1 < MAX_MODULES ? &modules[(address >> 32) - 1] : &none;
}

static int read_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write, void *unused) {
    if (address - sample.start < (sample.size & ~7)) return memcpy(value, stack + (address - sample.start), 8), 0;
    const struct module *module = module_at(address);
    for (const Elf64_Phdr *segment = module->segments; segment < module->segments + module->count; segment++) {
        uint64_t offset = (uint32_t)address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_filesz)
            return memcpy(value, module->file + segment->p_offset + offset, 8), 0;
    }
    // Personality routines are read through the GOT, and failing here would fail the frame.
    return *value = 0, module->count ? 0 : -UNW_EINVAL;
}

static int read_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write, void *unused) {
    return number > UNW_X86_64_RIP ? -UNW_EBADREG : (*value = sample.registers[number], 0);
}

static int find_procedure(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info, int need_cfi, void *unused) {
    const struct module *module = module_at(pc);
    if (!module->search_table) return -UNW_ENOINFO;
    unw_word_t base = pc >> 32 << 32, header = base + module->search_table->p_vaddr;
    unw_dyn_info_t table = {.format = UNW_INFO_FORMAT_REMOTE_TABLE, .start_ip = base, .end_ip = base + (1UL << 32)};
    table.u.rti.segbase = header;
    table.u.rti.table_data = header + 12;
    table.u.rti.table_len = (module->search_table->p_filesz - 12) / sizeof(unw_word_t);
    return UNW_OBJ(dwarf_search_unwind_table)(space, pc, &table, info, need_cfi, unused);
}

static void release(unw_addr_space_t space, unw_proc_info_t *info, void *unused) {}
static int no_dynamic_code(unw_addr_space_t space, unw_word_t *list, void *unused) { return -UNW_ENOINFO; }

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000UL + time.tv_nsec;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc && i <= MAX_MODULES; i++) load(&modules[i - 1], argv[i]);
    unw_accessors_t accessors = {find_procedure, release, no_dynamic_code, read_memory, read_register};
    unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
    unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
    unw_set_cache_size(space, 1 << 15, 0);
    uint64_t nanoseconds = 0;
    while (fread(&sample, sizeof sample, 1, stdin) && fread(stack, 1, sample.size, stdin) == sample.size) {
        uint64_t start = now(), digest = 0, frames = 0;
        unw_cursor_t cursor;
        unw_word_t pc;
        for (int more = !unw_init_remote(&cursor, space, NULL); more && frames < MAX_FRAMES; more = unw_step(&cursor) > 0) {
            unw_get_reg(&cursor, UNW_REG_IP, &pc);
            digest = digest * 1000003 + pc;
            frames++;
        }
        nanoseconds += now() - start;
        printf("%lu\n", digest);
    }
    printf("%lu\n", nanoseconds);
}
