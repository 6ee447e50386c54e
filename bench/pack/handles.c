/* Handle conversion by stridepack's table, beside a linear chain of comparisons. */
#include <stdio.h>
#include <stridepack.h>
#include <timing.h>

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

static spk_type *volatile ours;
static void *volatile theirs;
static int32_t handle, result;

#define REPEAT(call) while (calls-- > 0) __asm__ volatile("" ::"r"(call) : "memory")

static void convert(int way, long calls) {
    if (way == 0) REPEAT(spk_type_c2f(ours, &result));
    else if (way == 1) REPEAT(chain_c2f(theirs, &result));
    else if (way == 2) REPEAT(spk_type_f2c(handle));
    else REPEAT(chain_f2c(handle));
}

static void row(const char *which, spk_type *type, void *object) {
    Times times[4];
    ours = type, theirs = object, spk_type_c2f(type, &handle);
    run_race((Race){convert, 4, 21, 2e-3}, times);
    printf("%s\t%g\t%g\t%g\t%g\n", which, 1e9 * times[0].best, 1e9 * times[1].best, 1e9 * times[2].best, 1e9 * times[3].best);
}

int main(void) {
    spk_type *user;
    if (spk_type_contiguous(2, SPK_INT, &user)) return 1;
    row("first", SPK_BYTE, &object_SPK_BYTE);
    row("last", SPK_2DOUBLE_COMPLEX, &object_SPK_2DOUBLE_COMPLEX);
    row("a user's", user, &user_object);
    return 0;
}
