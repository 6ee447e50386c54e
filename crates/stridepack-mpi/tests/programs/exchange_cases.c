/* The planned exchange's refusals and promises. usage: exchange_cases CASE [CUDA_DRIVER] */
#define _GNU_SOURCE
#include "transcript.h"
#include <dlfcn.h>
#include <stridepack_mpi.h>
#include <sys/resource.h>

#define LIST(...) ((int64_t[]){__VA_ARGS__})
#define LINE(data, element, length, stride) (&(spk_view){data, element, 1, LIST(length), LIST(stride)})
#define DOUBLES(data, length) LINE(data, SPK_DOUBLE, length, 8)
#define IS_LAST (rank == ranks - 1)

static double from[64], to[64];
static spk_exchange *plan;

/* Every rank must have the same code and message. */
static void refused(int code, int wanted, const char *words) {
    uint64_t hash = digest(spk_last_error(), strlen(spk_last_error())), first = hash;
    note("%s", spk_last_error());
    MPI_Bcast(&first, 1, MPI_UINT64_T, 0, WORLD);
    REQUIRE(code == wanted && strstr(spk_last_error(), words) && hash == first && !plan);
}

/* Each rank has 8 elements of a line. */
static int create(const spk_view *has, int64_t start, const spk_view *wants, int64_t wanted, int64_t *periods) {
    return spk_exchange_create(WORLD, has, LIST(start, 0), wants, LIST(wanted, 0), periods, &plan);
}

static void mistakes(void) {
    const spk_view *has = DOUBLES(from, 8), *wants = DOUBLES(to, 8);
    const spk_view *squares[] = {&(spk_view){from, SPK_DOUBLE, 2, LIST(8, 1), LIST(8, 8)}, &(spk_view){to, SPK_DOUBLE, 2, LIST(8, 1), LIST(8, 8)}};
    const int64_t start = 8 * rank;
    refused(create(IS_LAST ? LINE(from, SPK_INT64_T, 8, 8) : has, start, wants, 0, NULL), SPK_ERR_SIGNATURE, "int64");
    refused(create(IS_LAST ? squares[0] : has, start, IS_LAST ? squares[1] : wants, 0, NULL), SPK_ERR_ARGUMENT, "2 axes");
    refused(create(has, start, squares[1], 0, NULL), SPK_ERR_ARGUMENT, "it has 1 axes but wants 2");
    refused(create(has, start, wants, 0, LIST(8 * ranks + IS_LAST)), SPK_ERR_ARGUMENT, "periods");
    refused(create(has, start, wants, 0, LIST(4)), SPK_ERR_ARGUMENT, "a period is 4");
    refused(create(has, start - IS_LAST, wants, 0, NULL), SPK_ERR_OVERLAP, "has too");
    refused(create(has, start + IS_LAST, wants, start, NULL), SPK_ERR_ARGUMENT, "1 element(s) that no rank has");
    refused(create(has, start, wants, -1, LIST(8 * ranks + 1)), SPK_ERR_ARGUMENT, "such as [-1]");
    refused(create(IS_LAST ? NULL : has, start, wants, 0, NULL), SPK_ERR_ARGUMENT, "`has`");
    refused(create(has, start, IS_LAST ? DOUBLES(NULL, 8) : wants, 0, NULL), SPK_ERR_ARGUMENT, "null");
    refused(create(has, start, IS_LAST ? DOUBLES(from + 4, 8) : wants, 0, NULL), SPK_ERR_OVERLAP, "share memory");
    refused(create(has, start, IS_LAST ? LINE(to, SPK_DOUBLE, 8, 0) : wants, 0, NULL), SPK_ERR_OVERLAP, "share memory");
    refused(create(has, IS_LAST ? INT64_MAX : start, wants, 0, NULL), SPK_ERR_LIMIT, "2^60");
    refused(create(has, start, LINE(to, SPK_DOUBLE_INT, 8, 16), 0, NULL), SPK_ERR_SIGNATURE, "not a cast");
    refused(spk_exchange_create_halo(WORLD, 1, has, LIST(start), LIST(4 + IS_LAST), NULL, &plan), SPK_ERR_ARGUMENT, "no room");
    refused(spk_exchange_create(MPI_COMM_NULL, has, LIST(0), wants, LIST(0), NULL, &plan), SPK_ERR_ARGUMENT, "null");
    void *memory = NULL;
    refused(spk_shared_alloc(WORLD, IS_LAST ? SIZE_MAX : 8, &memory), SPK_ERR_MEMORY, "could not allocate");
    if (IS_LAST) setenv("STRIDEPACK_ROUTE", "pigeon", 1);
    refused(create(has, start, wants, 0, NULL), SPK_ERR_ENVIRONMENT, "STRIDEPACK_ROUTE");
    if (IS_LAST) setenv("STRIDEPACK_ROUTE", "messages", 1);
    refused(create(has, start, wants, 0, NULL), SPK_ERR_ARGUMENT, "route setting");
    unsetenv("STRIDEPACK_ROUTE");

    /* A call that is refused leaves the plan as it was. */
    FOR(i, 8) from[i] = start + i;
    REQUIRE(!memory && !create(has, start, wants, 8 * right, NULL));
    REQUIRE(spk_exchange_run_backwards(plan, SPK_BXOR) == SPK_ERR_OP);
    REQUIRE(spk_exchange_set_arrays(plan, 1, has) == SPK_ERR_ARGUMENT);
    REQUIRE(spk_exchange_set_arrays(plan, 2, (spk_view[]){*has, *DOUBLES(to, 7)}) == SPK_ERR_ARGUMENT);
    REQUIRE(spk_exchange_set_arrays(plan, 2, (spk_view[]){*has, *LINE(to, SPK_INT64_T, 8, 8)}) == SPK_ERR_SIGNATURE);
    REQUIRE(spk_exchange_set_arrays(plan, 2, (spk_view[]){*has, *DOUBLES(from + 7, 8)}) == SPK_ERR_OVERLAP);
    REQUIRE(!spk_exchange_start(plan) && spk_exchange_start(plan) == SPK_ERR_ARGUMENT && !spk_exchange_wait(plan));
    FOR(i, 9) REQUIRE(to[i] == (i < 8 ? 8 * right + i : 0));
}

static void gpu_memory(const char *path) {
    void *driver = dlopen(path, RTLD_NOW), *context, *memory;
    REQUIRE(driver && !((int (*)(unsigned))dlsym(driver, "cuInit"))(0));
    REQUIRE(!((int (*)(void **, int))dlsym(driver, "cuDevicePrimaryCtxRetain"))(&context, 0));
    REQUIRE(!((int (*)(void *))dlsym(driver, "cuCtxSetCurrent"))(context));
    REQUIRE(!((int (*)(void **, size_t))dlsym(driver, "cuMemAlloc_v2"))(&memory, 64));
    refused(create(DOUBLES(from, 8), 8 * rank, DOUBLES(IS_LAST ? memory : to, 8), 0, NULL), SPK_ERR_GPU_MEMORY, "GPU");
}

static void describe(void) {
    char text[1024];
    REQUIRE(!spk_exchange_describe(plan, text, sizeof text, NULL));
    note("%s", text);
}

/* Each rank wants its neighbour's line, which is in shared memory if that can be had. */
static double *plan_a_shift(int64_t length) {
    double *lines;
    REQUIRE(!spk_shared_alloc(WORLD, 2 * length * sizeof *lines, (void **)&lines));
    for (int64_t i = 0; i < length; i++) lines[i] = rank * length + i;
    REQUIRE(!create(DOUBLES(lines, length), rank * length, DOUBLES(lines + length, length), right * length, NULL));
    return lines;
}

static void check_shift(double *lines, int64_t length) {
    for (int64_t i = 0; i < length; i++) REQUIRE(lines[length + i] == right * length + i);
    describe();
}

/* A limit on the size of files also limits shared memory. */
static void without_shared_memory(void) {
    REQUIRE(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}));
    double *lines = plan_a_shift(100000);
    REQUIRE(!spk_exchange_run(plan));
    check_shift(lines, 100000);
}

/* A neighbour starts its run only once a message of the program's has arrived, which needs the waiting rank's MPI. The
 * program's receive for any message must not get one of the plan's. */
static void beside_messages(void) {
    enum { LENGTH = 1 << 20 };
    double *lines = plan_a_shift(LENGTH), *letter = calloc(LENGTH, sizeof *letter);
    MPI_Request sent = MPI_REQUEST_NULL, any;
    MPI_Datatype every_other;
    MPI_Type_vector(LENGTH / 2, 1, 2, MPI_DOUBLE, &every_other), MPI_Type_commit(&every_other);
    if (rank == 0) MPI_Isend(letter, 1, every_other, 1, 1, WORLD, &sent);
    if (rank == 1) MPI_Recv(letter, 1, every_other, 0, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(to, 1, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &any);
    REQUIRE(!spk_exchange_start(plan));
    MPI_Barrier(WORLD);
    REQUIRE(!spk_exchange_wait(plan));
    MPI_Wait(&sent, MPI_STATUS_IGNORE), MPI_Send(&(double){7}, 1, MPI_DOUBLE, right, 2, WORLD), MPI_Wait(&any, MPI_STATUS_IGNORE);
    REQUIRE(to[0] == 7);
    check_shift(lines, LENGTH);
}

/* Every rank adds to every element, with numbers whose sum depends on the order, and they arrive in changing order. */
static void repeatable_sums(void) {
    enum { LENGTH = 4096 };
    double *owned = calloc(LENGTH, 8), *all;
    REQUIRE(!spk_shared_alloc(WORLD, ranks * LENGTH * 8, (void **)&all));
    FOR(i, ranks * LENGTH) all[i] = 1.0 / (3 + 7 * rank + i);
    REQUIRE(!create(DOUBLES(owned, LENGTH), rank * LENGTH, DOUBLES(all, ranks * LENGTH), 0, NULL));
    uint64_t first = 0;
    FOR(run, 2 * ranks) {
        for (double until = MPI_Wtime() + 2e-3; rank == run % ranks && MPI_Wtime() < until;) continue;
        memset(owned, 0, LENGTH * 8);
        REQUIRE(!spk_exchange_run_backwards(plan, SPK_SUM) && owned[0] > 0);
        if (run == 0) first = digest(owned, LENGTH * 8);
        REQUIRE(digest(owned, LENGTH * 8) == first);
    }
    note_bytes(owned, LENGTH * 8);
}

static long resident_mib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

/* One block of over 2 GiB goes from rank 0 to rank 1. Only a page in 256 of the source is ever written. */
static void a_long_block(void) {
    const int64_t length = (1 << 28) + 12345, step = 1 << 17;
    double *line = calloc(length, 8);
    for (int64_t i = length - 1; rank == 0 && i >= 0; i -= step) line[i] = i;
    if (rank == 1) memset(line, 1, length * 8);
    const long before = resident_mib();
    REQUIRE(!create(DOUBLES(line, rank == 0 ? length : 0), 0, DOUBLES(line, rank == 1 ? length : 0), 0, NULL));
    REQUIRE(!spk_exchange_run(plan));
    REQUIRE(resident_mib() - before <= 64);
    for (int64_t i = 0; rank == 1 && i < length; i++) REQUIRE(line[i] == ((length - 1 - i) % step ? 0 : i));
    describe();
}

int main(int count, char **words) {
    REQUIRE(count >= 2);
    REQUIRE(create(DOUBLES(from, 8), 0, DOUBLES(to, 8), 0, NULL) && strstr(spk_last_error(), "call MPI_Init first"));
    start(MPI_THREAD_SINGLE);
    if (!strcmp(words[1], "mistakes")) gpu_memory(words[2]), mistakes();
    if (!strcmp(words[1], "without_shared_memory")) without_shared_memory();
    if (!strcmp(words[1], "beside_messages")) beside_messages();
    if (!strcmp(words[1], "repeatable_sums")) repeatable_sums();
    if (!strcmp(words[1], "a_long_block")) a_long_block();
    finish();
    /* A plan may outlive the MPI. */
    int status = !plan || spk_exchange_run(plan) != SPK_ERR_CALLBACK;
    spk_exchange_free(plan);
    return status;
}
