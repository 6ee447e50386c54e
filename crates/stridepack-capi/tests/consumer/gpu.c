/* The GPU calls: first with no driver in the process, then with the one that the argument names. */
#define _POSIX_C_SOURCE 200112L
#include <assert.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <stridepack.h>

static int (*synchronize)(void *);

static int holds(const int32_t *found, const int32_t *wanted, size_t count)
{
    assert(synchronize(NULL) == 0);
    return memcmp(found, wanted, 4 * count) == 0;
}

static void casts_scalings_and_indices(int (*allocate)(int32_t **, size_t, unsigned))
{
    int32_t *whole, *other, *list, repeated[] = {2, 0, 2};
    assert(!allocate(&whole, 24, 1) && !allocate(&other, 24, 1) && !allocate(&list, 8, 1));
    memcpy(whole, (int32_t[]){1, 2, 3, 4, 5, 6}, 24);
    int64_t shape[] = {3, 2}, rows[] = {8, 4}, columns[] = {4, 12};
    spk_view transposed = {whole, SPK_INT, 2, shape, columns}, reals = {other, SPK_FLOAT, 2, shape, rows};
    spk_view integers = {other, SPK_INT, 2, shape, rows}, doubled = {whole, SPK_FLOAT, 2, shape, rows};

    assert(!spk_gpu_view_copy(SPK_REPLACE, &transposed, &integers, NULL) && holds(other, (int32_t[]){1, 4, 2, 5, 3, 6}, 6));
    assert(!spk_gpu_view_copy(SPK_SUM, &transposed, &integers, NULL) && holds(other, (int32_t[]){2, 8, 4, 10, 6, 12}, 6));
    assert(spk_gpu_view_copy(SPK_REPLACE, &transposed, &reals, NULL) == SPK_ERR_SIGNATURE);
    assert(spk_gpu_view_cast(&transposed, &doubled, NULL) == SPK_ERR_OVERLAP);
    assert(!spk_gpu_view_cast(&transposed, &reals, NULL));
    assert(!spk_gpu_view_scale((double[]){-2.5, 0}, &reals, 0, (double[]){0, 0}, &doubled, NULL));
    assert(!spk_gpu_cast(SPK_FLOAT, 6, whole, SPK_INT, 6, other, NULL) && holds(other, (int32_t[]){-2, -10, -5, -12, -7, -15}, 6));

    list[0] = 5, list[1] = 1;
    assert(!spk_gpu_pack_at(SPK_INT, 6, other, SPK_INT, 2, list, whole, 8, NULL) && holds(whole, (int32_t[]){-15, -10}, 2));
    assert(!spk_gpu_pack_at(SPK_INT, 6, other, SPK_INT, 3, repeated, whole, 12, NULL) && holds(whole, (int32_t[]){-5, -2, -5}, 3));
    assert(!spk_gpu_accumulate_at(SPK_SUM, SPK_INT, 6, whole, 12, SPK_INT, 3, repeated, other, NULL));
    assert(!spk_gpu_unpack_at(SPK_INT, 6, whole, 8, SPK_INT, 2, list, other, NULL));
    assert(spk_gpu_unpack_at(SPK_INT, 5, whole, 8, SPK_INT, 2, list, other, NULL) == SPK_ERR_INDEX);
    assert(holds(other, (int32_t[]){-4, -2, -15, -12, -7, -5}, 6));
}

int main(int count, char **words)
{
    int32_t host[6] = {1, 2, 3, 4, 5, 6}, *grid, *packed;
    int (*init)(unsigned), (*retain)(void **, int), (*use)(void *), (*allocate)(int32_t **, size_t, unsigned);
    void *context, *driver;
    spk_type *column;
    assert(count == 2 && setenv("STRIDEPACK_CHECK", "1", 1) == 0);
    assert(spk_type_parse("int32[3, 2][:, 0]", &column) == 0);
    assert(spk_gpu_pack(column, 1, host, host + 3, 12, NULL) == SPK_ERR_NO_GPU);
    assert(strstr(spk_last_error(), "has not loaded CUDA") && !dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));

    assert((driver = dlopen(words[1], RTLD_NOW)));
    *(void **)&init = dlsym(driver, "cuInit");
    *(void **)&retain = dlsym(driver, "cuDevicePrimaryCtxRetain");
    *(void **)&use = dlsym(driver, "cuCtxSetCurrent");
    *(void **)&allocate = dlsym(driver, "cuMemAllocManaged");
    *(void **)&synchronize = dlsym(driver, "cuStreamSynchronize");
    assert(!init(0) && !retain(&context, 0) && !use(context) && !allocate(&grid, 24, 1) && !allocate(&packed, 24, 1));
    memcpy(grid, host, sizeof host);

    assert(!spk_gpu_pack(column, 1, grid, packed, 12, NULL) && holds(packed, (int32_t[]){1, 3, 5}, 3));
    assert(!spk_gpu_accumulate(SPK_SUM, column, 1, packed, 12, grid + 1, NULL));
    assert(holds(grid, (int32_t[]){1, 3, 3, 7, 5, 11}, 6));
    assert(!spk_gpu_pack_range(column, 1, grid + 1, 4, packed, 8, NULL) && holds(packed, (int32_t[]){7, 11, 5}, 3));
    assert(!spk_gpu_unpack_range(column, 1, 8, packed, 4, grid, NULL) && holds(grid, (int32_t[]){1, 3, 3, 7, 7, 11}, 6));
    assert(!spk_gpu_copy(column, 1, grid, column, 1, grid + 1, NULL) && holds(grid, (int32_t[]){1, 1, 3, 3, 7, 7}, 6));
    assert(!spk_gpu_unpack(column, 1, packed, 12, grid, NULL) && holds(grid, (int32_t[]){7, 1, 11, 3, 5, 7}, 6));

    spk_gpu_region both[] = {{column, 1, grid, packed, 12}, {column, 1, grid + 1, packed + 3, 12}};
    assert(!spk_gpu_pack_batch(both, 2, NULL) && holds(packed, (int32_t[]){7, 11, 5, 1, 3, 7}, 6));
    both[0].base = grid + 1, both[1].base = grid;
    assert(!spk_gpu_unpack_batch(both, 2, NULL) && holds(grid, (int32_t[]){1, 7, 3, 11, 7, 5}, 6));

    casts_scalings_and_indices(allocate);

    assert(spk_gpu_pack(column, 1, NULL, packed, 12, NULL) == SPK_ERR_GPU_MEMORY);
    assert(spk_gpu_copy(column, 1, grid, column, 1, grid, NULL) == SPK_ERR_OVERLAP);
    assert(spk_gpu_accumulate(SPK_MAX, column, 1, packed, 12, grid, NULL) == SPK_ERR_OP);
    assert(spk_gpu_pack_batch(NULL, 1, NULL) == SPK_ERR_ARGUMENT && holds(packed, (int32_t[]){7, 11, 5, 1, 3, 7}, 6));

    /* The first column fits what is declared, and the second does not. */
    assert(!spk_declare_buffer(grid, 20) && !spk_gpu_pack(column, 1, grid, packed, 12, NULL));
    assert(freopen("/dev/null", "w", stderr)); /* each refusal prints the type */
    assert(spk_gpu_unpack(column, 1, packed, 12, grid + 1, NULL) == SPK_ERR_BUFFER);
    assert(spk_gpu_pack_batch(both, 2, NULL) == SPK_ERR_BUFFER);
    assert(spk_gpu_copy(column, 1, grid, column, 1, grid + 1, NULL) == SPK_ERR_BUFFER);
    assert(holds(grid, (int32_t[]){1, 7, 3, 11, 7, 5}, 6));
    spk_type_free(column);
    return 0;
}
