/* Under OMP_PROC_BIND, a large call's threads may use every core, and the caller stays bound. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <stridepack.h>

static int started, cores_inherited;

static int own_cores(void) {
    cpu_set_t cores;
    assert(sched_getaffinity(0, sizeof cores, &cores) == 0);
    return CPU_COUNT(&cores);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    *(void **)&create = dlsym(RTLD_NEXT, "pthread_create");
    started++;
    cores_inherited = own_cores();
    return create(thread, attributes, run, argument);
}

int main(void) {
    enum { PIXELS = 8000000 };
    unsigned char *pixels = calloc(PIXELS, 3), *planes = calloc(PIXELS, 3);
    spk_type *split;
    if (omp_get_num_places() < 2) return puts("skipped: threads under OMP_PROC_BIND, for want of a second core") < 0;
    assert(own_cores() == 1 && spk_type_parse("uint8[8000000, 3].T", &split) == 0);
    assert(spk_pack(split, 1, pixels, planes, 3 * PIXELS) == 0 && started == 0);

    assert(spk_set_threads(0) == SPK_ERR_ARGUMENT && spk_set_threads(2) == 0);
    pixels[3 * PIXELS - 2] = 7;
    assert(spk_pack(split, 1, pixels, planes, 3 * PIXELS) == 0 && planes[2 * PIXELS - 1] == 7);
    assert(started == 1 && cores_inherited == omp_get_num_places() && own_cores() == 1);
    spk_type_free(split);
    free(pixels);
    free(planes);
    return 0;
}
