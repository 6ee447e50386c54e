/* A spectral solver's whole step on FFTW, with its two transposes by hand and by a planned exchange.
 * usage: mpiexec -n P poisson SIDE... Each side is a multiple of P. */
#include <complex.h>
#include <fftw3.h>
#include <math.h>
#include <stdio.h>
#include <stridepack_mpi.h>
#include <timing.h>

enum { HAND, PLANNED, PLANNED_SHARED, METHODS, TILE = 16, STEPS = 15 };
typedef double complex Number;

static int me, ranks;
/* The cube's side, and the planes that each rank has. In space they are [x][y][z], and in the spectrum [y][z][x]. */
static int64_t n, planes;
static Number *sent, *received;

static void stop(const char *why) {
    fprintf(stderr, "%s\n", why);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* Between a peer's block [x][y, z] and its place in the spectrum. */
static inline void turn(Number *restrict block, Number *restrict spectrum, const int is_forwards) {
    const int64_t rows = planes * n;
    for (int64_t r0 = 0; r0 < rows; r0 += TILE)
        for (int64_t x0 = 0; x0 < planes; x0 += TILE)
            for (int64_t r = r0; r < r0 + TILE && r < rows; r++)
                for (int64_t x = x0; x < x0 + TILE && x < planes; x++) {
                    if (is_forwards) spectrum[r * n + x] = block[x * rows + r];
                    else block[x * rows + r] = spectrum[r * n + x];
                }
}

static void transpose_by_hand(Number *space, Number *spectrum, int is_forwards) {
    const int64_t row = planes * n, block = planes * row;
    for (int peer = 0; peer < ranks; peer++) {
        if (!is_forwards) turn(sent + peer * block, spectrum + peer * planes, 0);
        else for (int64_t x = 0; x < planes; x++) memcpy(sent + peer * block + x * row, space + x * n * n + peer * row, row * sizeof *sent);
    }
    MPI_Alltoall(sent, (int)block, MPI_C_DOUBLE_COMPLEX, received, (int)block, MPI_C_DOUBLE_COMPLEX, MPI_COMM_WORLD);
    for (int peer = 0; peer < ranks; peer++) {
        if (is_forwards) turn(received + peer * block, spectrum + peer * planes, 1);
        else for (int64_t x = 0; x < planes; x++) memcpy(space + x * n * n + peer * row, received + peer * block + x * row, row * sizeof *sent);
    }
}

static double squared(int64_t k) { return 2 * k <= n ? k * k : (n - k) * (n - k); }

static void divide_by_wavenumbers(Number *spectrum) {
    for (int64_t row = 0; row < planes * n; row++) {
        const double across = 1 + squared(me * planes + row / n) + squared(row % n);
        for (int64_t x = 0; x < n; x++) spectrum[row * n + x] *= 1 / ((across + squared(x)) * n * n * n);
    }
}

static Number *space[METHODS], *spectrum[METHODS];
static spk_exchange *plans[METHODS];
static fftw_plan across[2], along[2];

static void fill(int method) {
    for (int64_t i = 0; i < planes * n * n; i++) space[method][i] = (i + me) * 7 % 101;
}

static void solve(int method, long calls) {
    Number *a = space[method], *b = spectrum[method];
    while (calls-- > 0) {
        fftw_execute_dft(across[0], a, a);
        if (method == HAND) transpose_by_hand(a, b, 1);
        else if (spk_exchange_run(plans[method])) stop(spk_last_error());
        fftw_execute_dft(along[0], b, b), divide_by_wavenumbers(b), fftw_execute_dft(along[1], b, b);
        if (method == HAND) transpose_by_hand(a, b, 0);
        else if (spk_exchange_run_backwards(plans[method], SPK_REPLACE)) stop(spk_last_error());
        fftw_execute_dft(across[1], a, a);
    }
}

static void measure(void) {
    const int64_t count = planes * n * n, size = sizeof(Number);
    sent = fftw_alloc_complex(count), received = fftw_alloc_complex(count);
    for (int m = 0; m < METHODS; m++) {
        if (m < PLANNED_SHARED) space[m] = fftw_alloc_complex(count), spectrum[m] = fftw_alloc_complex(count);
        else if (spk_shared_alloc(MPI_COMM_WORLD, count * size, (void **)&space[m]) ||
                 spk_shared_alloc(MPI_COMM_WORLD, count * size, (void **)&spectrum[m])) stop(spk_last_error());
        spk_view has = {space[m], SPK_C_DOUBLE_COMPLEX, 3, (int64_t[]){planes, n, n}, (int64_t[]){n * n * size, n * size, size}};
        spk_view wants = {spectrum[m], SPK_C_DOUBLE_COMPLEX, 3, (int64_t[]){n, planes, n}, (int64_t[]){size, n * n * size, n * size}};
        if (m != HAND && spk_exchange_create(MPI_COMM_WORLD, &has, (int64_t[]){me * planes, 0, 0}, &wants,
                                             (int64_t[]){0, me * planes, 0}, NULL, &plans[m])) stop(spk_last_error());
    }
    for (int i = 0, sides[] = {n, n}; i < 2; i++) {
        const int sign = i ? FFTW_BACKWARD : FFTW_FORWARD;
        across[i] = fftw_plan_many_dft(2, sides, planes, sent, NULL, 1, n * n, sent, NULL, 1, n * n, sign, FFTW_MEASURE);
        along[i] = fftw_plan_many_dft(1, sides, planes * n, sent, NULL, 1, n, sent, NULL, 1, n, sign, FFTW_MEASURE);
    }

    Times times[METHODS];
    run_race((Race){solve, METHODS, STEPS, .prepare = fill, .untimed_rounds = 3, .is_collective = 1}, times);
    for (int m = PLANNED; m < METHODS; m++)
        if (memcmp(space[m], space[HAND], count * size)) stop("the results differ");
    for (int m = 0; m < METHODS; m++) {
        spk_exchange_free(plans[m]);
        if (m < PLANNED_SHARED) fftw_free(space[m]), fftw_free(spectrum[m]);
        else spk_shared_free(space[m]), spk_shared_free(spectrum[m]);
    }
    if (!me) printf("%d\t%g\t%g\t%g\n", (int)n, times[HAND].median, times[PLANNED].median, times[PLANNED_SHARED].median);
    for (int i = 0; i < 2; i++) fftw_destroy_plan(across[i]), fftw_destroy_plan(along[i]);
    fftw_free(sent), fftw_free(received);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 1; i < argc; i++) {
        n = atoi(argv[i]), planes = n / ranks;
        if (planes < 1 || n % ranks) stop("each side must be a multiple of the number of ranks");
        measure();
    }
    return MPI_Finalize();
}
