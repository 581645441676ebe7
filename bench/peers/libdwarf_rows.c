// Visits every row of a file's .eh_frame with libdwarf, asking only for the CFA, which is its
// cheapest way. Prints the count of rows and the seconds taken.
#include <fcntl.h>
#include <libdwarf/dwarf.h>
#include <libdwarf/libdwarf.h>
#include <stdio.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    double start = now();
    Dwarf_Debug file;
    Dwarf_Error error;
    Dwarf_Cie *cies;
    Dwarf_Fde *fdes;
    Dwarf_Signed cie_count, fde_count, rows = 0;
    if (argc != 2 || dwarf_init(open(argv[1], O_RDONLY), DW_DLC_READ, NULL, NULL, &file, &error)) return 1;
    if (dwarf_get_fde_list_eh(file, &cies, &cie_count, &fdes, &fde_count, &error)) return 1;
    for (Dwarf_Signed i = 0; i < fde_count; i++) {
        Dwarf_Addr pc, row_pc;
        Dwarf_Unsigned length;
        Dwarf_Small type;
        Dwarf_Signed has_offset, base, offset;
        Dwarf_Ptr expression;
        Dwarf_Bool more = 1;
        dwarf_get_fde_range(fdes[i], &pc, &length, NULL, NULL, NULL, NULL, NULL, &error);
        while (more && !dwarf_get_fde_info_for_cfa_reg3_b(fdes[i], pc, &type, &has_offset, &base, &offset,
                                                          &expression, &row_pc, &more, &pc, &error))
            rows++;
    }
    printf("%lld %f\n", (long long)rows, now() - start);
}
