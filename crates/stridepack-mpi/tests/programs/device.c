/* Messages in device memory, if the argument names a driver; otherwise the same in host memory. */
#include "transcript.h"
#include <dlfcn.h>

enum { BYTES = 1 << 14 };
static char *out, *back, *packed, host[BYTES];
static int (*allocate)(char **, size_t), (*copy)(void *, const void *, size_t, void *), (*synchronize)(void *);

static void transfer(void *to, const void *from) {
    if (copy) REQUIRE(!copy(to, from, BYTES, NULL) && !synchronize(NULL));
    else memcpy(to, from, BYTES);
}

static MPI_Datatype prepare(const char *name, const char *outcomes) {
    begin(name, outcomes);
    fill(host, BYTES, (int)mark), transfer(out, host);
    fill(host, BYTES, -(int)mark), transfer(back, host);
    return strided(100);
}

static void conclude(MPI_Datatype type) {
    transfer(host, back), note_bytes(host, BYTES);
    MPI_Type_free(&type);
}

static void load(const char *path) {
    void *driver = dlopen(path, RTLD_NOW), *context;
    REQUIRE(driver);
    int (*retain)(void **, int) = dlsym(driver, "cuDevicePrimaryCtxRetain"), (*use)(void *) = dlsym(driver, "cuCtxSetCurrent");
    allocate = dlsym(driver, "cuMemAlloc_v2"), copy = dlsym(driver, "cuMemcpyAsync");
    synchronize = dlsym(driver, "cuStreamSynchronize");
    REQUIRE(!retain(&context, rank % 2) && !use(context));
    REQUIRE(!allocate(&out, BYTES) && !allocate(&back, BYTES) && !allocate(&packed, BYTES));
}

int main(int count, char **words) {
    MPI_Request requests[2];
    MPI_Status status;
    MPI_Datatype type;
    start(MPI_THREAD_SINGLE);
    if (count > 1) load(words[1]);
    else out = malloc(BYTES), back = malloc(BYTES), packed = malloc(BYTES);

    type = prepare("both ways", "handled send;handled receive");
    MPI_Sendrecv(out, 3, type, right, 0, back, 3, type, left, 0, WORLD, &status), note_status(&status, type);
    MPI_Sendrecv_replace(back, 2, type, right, 0, left, 0, WORLD, &status), conclude(type);

    type = prepare("a short message from the host", "handled receive");
    MPI_Irecv(back, 2, type, left, 0, WORLD, &requests[0]), MPI_Send(host, 251, MPI_INT, right, 0, WORLD);
    MPI_Wait(&requests[0], &status), note_status(&status, type), conclude(type);

    type = prepare("persistent", "handled send;handled receive");
    MPI_Recv_init(back, 1, type, left, 0, WORLD, &requests[0]), MPI_Send_init(out, 1, type, right, 0, WORLD, &requests[1]);
    FOR(round, 2) {
        fill(host, BYTES, round), transfer(out, host);
        MPI_Startall(2, requests), MPI_Waitall(2, requests, (MPI_Status[2]){0});
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]), conclude(type);

    type = prepare("pack", "handled pack;handled unpack");
    MPI_Pack(out, 2, type, packed, BYTES, (int[]){5}, WORLD), MPI_Unpack(packed, BYTES, (int[]){5}, back, 2, type, WORLD);
    conclude(type);

    type = prepare("collectives", "handled collective");
    MPI_Alltoall(out, 2, type, back, 2, type, WORLD);
    int ones[] = {1, 1}, places[] = {8000, 6000};
    MPI_Datatype types[] = {type, type};
    MPI_Ialltoallw(out, ones, places, types, back, ones, places, types, WORLD, &requests[0]), MPI_Wait(&requests[0], &status);
    conclude(type);
    return finish();
}
