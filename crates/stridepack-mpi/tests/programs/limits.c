/* What must pass through even when conversion is forced. The pool holds 2500 MiB, and mock runtimes lie in `..`. */
#include "transcript.h"
#include <dlfcn.h>

enum { SPAN = 1 << 21 };
static char out[SPAN], back[SPAN];

static void swap(const char *name, const char *outcomes) {
    begin(name, outcomes);
    MPI_Datatype type = strided(100);
    fill(out, 2000, (int)mark);
    MPI_Sendrecv(out, 1, type, right, 0, back, 1, type, left, 0, WORLD, MPI_STATUS_IGNORE), note_bytes(back, 2000);
    MPI_Pack(back, 1, type, out, SPAN, (int[]){0}, WORLD), note_bytes(out, 2000);
    MPI_Allgather(out, 1, type, back, 1, type, WORLD), note_bytes(back, SPAN);
    MPI_Type_free(&type);
}

static void past_int_max(void) {
    MPI_Datatype block, repeated;
    MPI_Request request;
    begin("a packed length past INT_MAX", "passed send room");
    MPI_Type_contiguous(SPAN, MPI_CHAR, &block), MPI_Type_create_resized(block, 0, 0, &repeated);
    repeated = marked(repeated);
    MPI_Send_init(out, 1025, repeated, right, 0, WORLD, &request), MPI_Request_free(&request);
    MPI_Type_free(&block), MPI_Type_free(&repeated);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    past_int_max();
    swap("no runtime", "handled send;handled receive;handled pack");

    void *cuda = dlopen("../libcuda.so.mock", RTLD_NOW);
    REQUIRE(cuda);
    enum { HOST = 1, DEVICE = 2 };
    void (*claim)(void *, size_t, unsigned, int) = (void (*)(void *, size_t, unsigned, int))dlsym(cuda, "claim");
    claim(out, SPAN, DEVICE, 0);
    swap("CUDA owns one buffer", "passed send GPU;handled receive;passed pack GPU;passed collective GPU");
    claim(back, SPAN, DEVICE, 0);
    swap("CUDA owns the other", "handled send;passed receive GPU;passed pack GPU");
    claim(out, SPAN, HOST, 0);
    swap("pinned host memory", "handled send;handled receive;handled pack");
    claim(out, SPAN, HOST, 1);
    swap("cuMemCreate on a NUMA node", "passed send GPU;handled receive;passed pack GPU");
    claim(NULL, 0, 0, 0);
    swap("CUDA owns neither", "handled send;handled receive;handled pack");

    REQUIRE(dlopen("../libamdhip64.so.mock", RTLD_NOW));
    swap("HIP has a GPU", "passed send GPU;passed receive GPU;passed pack GPU;passed collective GPU");
    return finish();
}
