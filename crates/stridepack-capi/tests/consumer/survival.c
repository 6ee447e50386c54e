// The library in a forked child, with little memory, and on a small stack. The argument names the case.
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <stridepack.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define OK(call) assert((call) == SPK_OK)

enum { BLOCKS = 200000, THREADS = 2, FORKS = 40 };

static int64_t displacements[BLOCKS];
static int32_t items[3 * BLOCKS];
static _Atomic(spk_type *) fresh;
static atomic_int is_done;
static spk_key *key;

// Takes each lock of the library, and on a new type makes each thing that is built at first use.
static void use(spk_type *type, int32_t *packed) {
    char name[8];
    int32_t handle;
    int found;
    spk_type *copy;
    OK(spk_declare_buffer(items, sizeof items));
    OK(spk_pack(type, 1, items, packed, 4 * BLOCKS));
    assert(packed[BLOCKS - 1] == displacements[BLOCKS - 1]);
    OK(spk_pack_external32(type, 1, items, packed, 4 * BLOCKS));
    for (int i = 0; i < 2000; i++) {
        OK(spk_type_set_name(type, "shared"));
        OK(spk_type_get_name(type, name, sizeof name, NULL));
        OK(spk_type_set_attribute(type, key, items));
        OK(spk_type_get_attribute(type, key, NULL, &found));
        OK(spk_type_dup(SPK_INT, &copy));
        OK(spk_type_c2f(copy, &handle));
        assert(found && spk_type_f2c(handle) == copy);
        spk_type_free(copy);
        spk_forget_buffer(packed);
    }
}

static void *keep_using(void *packed) {
    while (!is_done) use(fresh, packed);
    return NULL;
}

static void call_from_a_fork_handler(void) { OK(spk_type_set_name(SPK_INT, "forking")); }

static void fork_amid_other_threads(void) {
    static int32_t packed[THREADS + 1][BLOCKS];
    pthread_t threads[THREADS];
    for (int i = 0; i < 3 * BLOCKS; i++) items[i] = i;
    for (int i = 0; i < BLOCKS; i++) displacements[i] = 3 * i + rand() % 2;
    OK(spk_key_create(NULL, NULL, NULL, &key));
    assert(!pthread_atfork(call_from_a_fork_handler, call_from_a_fork_handler, call_from_a_fork_handler));
    for (int round = 0; round < FORKS; round++) {
        spk_type *type;
        int status;
        OK(spk_type_indexed_block(BLOCKS, 1, displacements, SPK_INT32_T, &type));
        fresh = type;
        is_done = 0;
        for (int i = 0; i < THREADS; i++) assert(!pthread_create(&threads[i], NULL, keep_using, packed[i]));
        // Early forks land in the commit, and late ones among the locks.
        usleep(15 * round * round);
        pid_t child = fork();
        if (child == 0) alarm(20), use(type, packed[THREADS]), _exit(0);
        is_done = 1;
        assert(waitpid(child, &status, 0) == child && status == 0);
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        spk_type_free(type);
    }
}

static void run_short_of_memory(void) {
    size_t count = 1 << 26, pages;
    void *zeros = mmap(NULL, 8 * count, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    char *name = malloc(count);
    FILE *usage = fopen("/proc/self/statm", "r");
    assert(zeros != MAP_FAILED && name && usage && fscanf(usage, "%zu", &pages) == 1);
    memset(name, 'n', count - 1), name[count - 1] = 0;
    rlim_t bytes = pages * sysconf(_SC_PAGESIZE) + (16 << 20);
    assert(!setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}));

    spk_type *type;
    assert(spk_type_indexed(count, zeros, zeros, SPK_INT, &type) == SPK_ERR_MEMORY);
    assert(strstr(spk_last_error(), "536870912 bytes for a copy of `blocklengths`"));
    assert(spk_type_hindexed(count, zeros, zeros, SPK_INT, &type) == SPK_ERR_MEMORY);
    assert(spk_type_indexed_block(count, 1, zeros, SPK_INT, &type) == SPK_ERR_MEMORY);
    assert(spk_type_hindexed_block(count, 1, zeros, SPK_INT, &type) == SPK_ERR_MEMORY);
    assert(spk_type_struct(count, zeros, zeros, (void *)zeros, &type) == SPK_ERR_MEMORY);
    assert(spk_type_subarray(count, zeros, zeros, zeros, SPK_ORDER_C, SPK_INT, &type) == SPK_ERR_LIMIT);
    assert(spk_type_darray(1, 0, count, zeros, zeros, zeros, zeros, SPK_ORDER_C, SPK_INT, &type) == SPK_ERR_LIMIT);
    assert(spk_gpu_pack_batch(zeros, count / 8, NULL) == SPK_ERR_MEMORY);
    assert(spk_type_set_name(SPK_INT, name) == SPK_ERR_MEMORY);
}

// Each level adds one element after a gap, so that the plan is as deep as the type.
static void *use_the_deepest_type(void *unused) {
    enum { LEVELS = 256, SIZE = 4 * (LEVELS + 1) };
    static int32_t memory[8 * LEVELS], other[8 * LEVELS], packed[LEVELS + 1];
    static char text[1 << 20];
    spk_type *type = SPK_INT32_T, *inner, *twin;
    for (int level = 0; level < LEVELS; level++) {
        int64_t lengths[] = {1, 1}, at[] = {0, 8 + 4 * (level % 3)};
        spk_type *members[] = {level % 2 ? SPK_INT32_T : SPK_UINT32_T, inner = type};
        OK(spk_type_struct(2, lengths, at, members, &type));
        spk_type_free(inner);
    }
    const void *description;
    size_t len;
    uint64_t hash;
    int64_t elements;
    int answer;
    struct iovec segments[4];
    spk_cursor *cursor;
    OK(spk_pack(type, 1, memory, packed, SIZE));
    OK(spk_unpack(type, 1, packed, SIZE, memory));
    OK(spk_pack_range(type, 1, memory, SIZE - 7, packed, 5));
    OK(spk_accumulate(SPK_SUM, type, 1, packed, SIZE, memory));
    OK(spk_pack_external32(type, 1, memory, packed, SIZE));
    OK(spk_iov(type, 1, memory, SIZE - 8, segments, 4, &len, NULL));
    OK(spk_cursor_for_packing(type, 1, memory, &cursor));
    OK(spk_cursor_pack(cursor, packed, SIZE - 3, NULL));
    spk_cursor_free(cursor);
    OK(spk_type_elements_in(type, SIZE - 4, &elements));
    OK(spk_type_overlaps(type, 2, &answer));
    OK(spk_type_signature_hash(type, 1, &hash));
    OK(spk_type_layout_fingerprint(type, &hash));
    OK(spk_type_dump(type, NULL, 0, &len));
    OK(spk_type_notation(type, text, sizeof text, NULL));
    OK(spk_type_parse(text, &twin));
    OK(spk_copy(type, 1, memory, twin, 1, other));
    spk_type_free(twin);
    OK(spk_type_description(type, &description, &len));
    OK(spk_type_from_description(description, len, NULL, &twin));
    OK(spk_compare_signatures(type, 1, twin, 1, &answer, NULL, NULL, NULL));
    assert(answer == SPK_SIGNATURES_SAME && elements == LEVELS);
    spk_type_free(twin);
    spk_type_free(type);
    return unused;
}

static void run_on_a_small_stack(void) {
    pthread_attr_t small;
    pthread_t thread;
    size_t least = sysconf(_SC_THREAD_STACK_MIN);
    assert(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, least > 64 << 10 ? least : 64 << 10));
    assert(!pthread_create(&thread, &small, use_the_deepest_type, NULL) && !pthread_join(thread, NULL));
}

int main(int argc, char **argv) {
    assert(argc == 2);
    if (!strcmp(argv[1], "fork")) fork_amid_other_threads();
    else if (!strcmp(argv[1], "memory")) run_short_of_memory();
    else if (!strcmp(argv[1], "stack")) run_on_a_small_stack();
    else return 2;
    return 0;
}
