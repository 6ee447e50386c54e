/* What the test programs share. Each rank writes all that it can observe to `transcript.RANK`, which must be the same
 * with and without the accelerator, and what the report must say to `expected.RANK`. */
#include <mpi.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define FOR(i, n) for (int i = 0; i < (n); i++)
#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), (void)MPI_Abort(WORLD, 1)))

static int rank, ranks, left, right;
static FILE *transcript, *expected;
static long mark = 7000000;

static inline void note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(transcript, format, arguments);
    va_end(arguments);
    fputc('\n', transcript);
    fflush(transcript);
}

/* Starts a case. `outcomes` is a list, such as "handled send;passed receive", of lines that some rank's report must
 * have for the case's marked types. */
static inline void begin(const char *name, const char *outcomes) {
    note("== %s", name);
    fprintf(expected, "%ld\t%s\t%s\n", ++mark, name, outcomes);
}

/* Commits a type inside an hvector of one item, whose stride changes nothing but shows the case's number in the report. */
static inline MPI_Datatype marked(MPI_Datatype type) {
    MPI_Datatype wrapped;
    MPI_Type_create_hvector(1, 1, mark, type, &wrapped);
    MPI_Type_free(&type);
    MPI_Type_commit(&wrapped);
    return wrapped;
}

/* Two of every three ints, `blocks` times. An item spans `12 * blocks - 4` bytes. */
static inline MPI_Datatype strided(int blocks) {
    MPI_Datatype type;
    MPI_Type_vector(blocks, 2, 3, MPI_INT, &type);
    return marked(type);
}

/* In 24 bytes, an int, a double and some chars: with four, each element is aligned when packed. */
static inline MPI_Datatype record(int chars) {
    MPI_Datatype type, types[] = {MPI_DOUBLE, MPI_INT, MPI_CHAR};
    int lengths[] = {1, 1, chars};
    MPI_Aint offsets[] = {0, 12, 20};
    MPI_Type_create_struct(3, lengths, offsets, types, &type);
    return marked(type);
}

/* Bytes that depend on the rank and the salt. None makes a floating-point number a NaN. */
static inline void fill(void *memory, size_t bytes, int salt) {
    uint64_t state = 1 + (uint64_t)rank * 1000003 + (uint64_t)salt;
    for (size_t i = 0; i < bytes; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        ((unsigned char *)memory)[i] = (unsigned char)(state >> 58);
    }
}

static inline uint64_t digest(const void *memory, size_t bytes) {
    uint64_t hash = 14695981039346656037u;
    for (size_t i = 0; i < bytes; i++) hash = (hash ^ ((const unsigned char *)memory)[i]) * 1099511628211u;
    return hash;
}

static inline void note_bytes(const void *memory, size_t bytes) { note("bytes %016llx", (unsigned long long)digest(memory, bytes)); }

static inline int class_of(int code) {
    int error_class;
    MPI_Error_class(code, &error_class);
    return error_class;
}

static inline void note_status(const MPI_Status *status, MPI_Datatype type) {
    int count, elements, cancelled;
    MPI_Get_count(status, type, &count);
    MPI_Get_elements(status, type, &elements);
    MPI_Test_cancelled(status, &cancelled);
    note("source %d tag %d count %d elements %d cancelled %d", status->MPI_SOURCE, status->MPI_TAG, count, elements, cancelled);
}

static inline void start(int threads) {
    char name[32];
    int provided;
    MPI_Init_thread(NULL, NULL, threads, &provided);
    REQUIRE(provided >= threads);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
    snprintf(name, sizeof name, "transcript.%d", rank);
    transcript = fopen(name, "w");
    snprintf(name, sizeof name, "expected.%d", rank);
    expected = fopen(name, "w");
}

static inline int finish(void) {
    note("finished");
    fclose(expected);
    return MPI_Finalize();
}
