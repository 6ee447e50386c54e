/* Handle conversion by stridepack's table, beside a linear chain of comparisons. `bench/handles` runs it. */
#include <stdio.h>
#include <stridepack.h>
#include <time.h>

/* The way that some MPI libraries convert: compare with each predefined handle in turn. Their handles are the
 * addresses of objects, so the compiler cannot make a table of the chain. */
#define HANDLE(name) char object_##name;
#include "predefined.inc"
#undef HANDLE
static char user_object;

__attribute__((noinline)) int chain_c2f(const void *type, int32_t *handle) {
#define HANDLE(name) if (type == &object_##name) return *handle = (int32_t)(intptr_t)name, 0;
#include "predefined.inc"
#undef HANDLE
    return *handle = 4096, 0;
}

__attribute__((noinline, optimize("no-jump-tables", "no-tree-switch-conversion"))) void *chain_f2c(volatile int32_t handle) {
#define HANDLE(name) if (handle == (int32_t)(intptr_t)name) return &object_##name;
#include "predefined.inc"
#undef HANDLE
    return &user_object;
}

enum { CALLS = 1000000, ROUNDS = 21 };

#define TIME(best, call)                                                                  \
    do {                                                                                  \
        struct timespec a, b;                                                             \
        clock_gettime(CLOCK_MONOTONIC, &a);                                               \
        for (int i = 0; i < CALLS; i++) __asm__ volatile("" ::"r"(call) : "memory");      \
        clock_gettime(CLOCK_MONOTONIC, &b);                                               \
        double ns = ((b.tv_sec - a.tv_sec) * 1e9 + (b.tv_nsec - a.tv_nsec)) / CALLS;      \
        if (ns < best) best = ns;                                                         \
    } while (0)

static void row(const char *which, spk_type *volatile ours, void *volatile theirs) {
    double best[4] = {1e9, 1e9, 1e9, 1e9};
    int32_t handle, result;
    spk_type_c2f(ours, &handle);
    for (int round = 0; round < ROUNDS; round++) {
        TIME(best[0], spk_type_c2f(ours, &result));
        TIME(best[1], chain_c2f(theirs, &result));
        TIME(best[2], spk_type_f2c(handle));
        TIME(best[3], chain_f2c(handle));
    }
    printf("%-12s%12.1f%12.1f%12.1f%12.1f\n", which, best[0], best[1], best[2], best[3]);
}

int main(void) {
    spk_type *user;
    if (spk_type_contiguous(2, SPK_INT, &user)) return 1;
    printf("%-12s%12s%12s%12s%12s\n", "ns a call", "table c2f", "chain c2f", "table f2c", "chain f2c");
    row("first", SPK_BYTE, &object_SPK_BYTE);
    row("last", SPK_2DOUBLE_COMPLEX, &object_SPK_2DOUBLE_COMPLEX);
    row("a user's", user, &user_object);
    return 0;
}
