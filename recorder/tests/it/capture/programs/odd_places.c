// Usage: odd_places PLACE LIBRARY MILLISECONDS
// Puts a library's code in an odd place, prints its process id, and runs that code. With WORK, this is the library.
#include "spin.h"

#ifdef WORK
APART void leaf(void) {
    for (volatile int i = 0; i < WORK; i++) {}
}

APART void inner(void) { leaf(); }

__attribute__((visibility("default"))) void outer(void) { inner(); }
#else
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

enum { CODE = PROT_READ | PROT_EXEC, DATA = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

typedef void (*Work)(void);
typedef struct { char *start; size_t size, offset; } Text;

static Text text_at(char *base) {
    Elf64_Phdr *segment = (Elf64_Phdr *)(base + ((Elf64_Ehdr *)base)->e_phoff);
    while (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) segment++;
    size_t before = segment->p_vaddr % getpagesize();
    return (Text){base + segment->p_vaddr - before, segment->p_filesz + before, segment->p_offset - before};
}

static Text text_of(Work work) {
    Dl_info info;
    MUST(dladdr(work, &info));
    return text_at(info.dli_fbase);
}

static Work load(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    MUST(library);
    return dlsym(library, "outer");
}

static int deleted_file(void) {
    char name[] = "deleted-XXXXXX";
    int file = mkstemp(name);
    MUST(unlink(name) == 0);
    return file;
}

static Work load_through(int file, const char *path, int keeps_it_open) {
    char link[32];
    MUST(sendfile(file, open(path, O_RDONLY), NULL, 1 << 30) > 0);
    sprintf(link, "/proc/self/fd/%d", file);
    Work work = load(link);
    if (!keeps_it_open) close(file);
    return work;
}

// The library is stored one megabyte into the file, and needs no relocations.
static Work load_from_archive(const char *path) {
    int file = open(path, O_RDONLY);
    char *base = mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE, file, 1 << 20);
    Text text = text_at(base);
    MUST(mmap(text.start, text.size, CODE, MAP_PRIVATE | MAP_FIXED, file, (1 << 20) + text.offset) == text.start);
    return (Work)(base + ((Elf64_Ehdr *)base)->e_entry);
}

static Work move(Work work, const char *how) {
    Text text = text_of(work);
    char *copy = mmap(NULL, text.size, DATA, ANONYMOUS, -1, 0);
    memcpy(copy, strcmp(how, "other-code") ? text.start : text_of(load("./other.so")).start, text.size);
    if (!strcmp(how, "mremap")) {
        MUST(mprotect(copy, text.size, CODE) == 0);
        MUST(mremap(copy, text.size, text.size, MREMAP_MAYMOVE | MREMAP_FIXED, text.start) == text.start);
    } else if (!strcmp(how, "copy-in-file")) {
        int file = deleted_file();
        MUST(write(file, copy, text.size) > 0);
        MUST(mmap(text.start, text.size, CODE, MAP_PRIVATE | MAP_FIXED, file, 0) == text.start);
        close(file);
    } else {
        int is_late = !strcmp(how, "late-copy");
        MUST(mmap(text.start, text.size, is_late ? CODE | DATA : DATA, ANONYMOUS | MAP_FIXED, -1, 0) == text.start);
        if (is_late) usleep(200000);
        memcpy(text.start, copy, text.size);
        if (!is_late) MUST(mprotect(text.start, text.size, CODE) == 0);
    }
    return work;
}

APART static void run(Work work, double length) { FOR_CPU_TIME(length) work(); }

int main(int count, char **arguments) {
    const char *place = arguments[1], *path = arguments[2];
    Work work = !strcmp(place, "archive")        ? load_from_archive(path)
                : !strcmp(place, "memfd")        ? load_through(memfd_create("plugin", 0), path, 1)
                : !strcmp(place, "closed-memfd") ? load_through(memfd_create("plugin", 0), path, 0)
                : !strcmp(place, "deleted")      ? load_through(deleted_file(), path, 0)
                : !strcmp(place, "file")         ? load(path)
                                                 : move(load(path), place);
    printf("%d\n", getpid());
    fflush(stdout);
    run(work, atof(arguments[3]));
    return 0;
}
#endif
