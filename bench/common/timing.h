/* The timing loop of the benchmarks in C, C++ and CUDA. Contenders take turns, so a machine whose speed drifts slows them alike. */
#pragma once
#include <stdlib.h>
#include <time.h>

typedef struct {
    void (*run)(int who, long calls);
    int contenders, rounds;
    /* A sample repeats its call for at least this long, after one untimed call. With 0, it is a single call. */
    double least_seconds;
    /* These may be left out. `prepare` runs before each sample, untimed. A turn is that many samples in a row. */
    void (*prepare)(int who);
    int turn, untimed_rounds;
    /* Every rank of MPI_COMM_WORLD runs the race, and a sample is the slowest rank's. */
    int is_collective;
} Race;

/* Seconds a call. */
typedef struct { double best, median; } Times;

static inline double sample(const Race *race, int who, long calls) {
    struct timespec start, end;
    if (race->prepare) race->prepare(who);
#ifdef MPI_VERSION
    if (race->is_collective) PMPI_Barrier(MPI_COMM_WORLD);
#endif
    clock_gettime(CLOCK_MONOTONIC, &start);
    race->run(who, calls);
    clock_gettime(CLOCK_MONOTONIC, &end);
    double seconds = end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9;
#ifdef MPI_VERSION
    if (race->is_collective) PMPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
#endif
    return seconds;
}

static inline int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Runs one contender until stridepack's tuner has generated and chosen its code. */
static inline void settle(Race race, int who) {
    for (double spent = 0; spent < 0.02;) spent += sample(&race, who, 20);
}

static inline void run_race(Race race, Times *times) {
    const int turn = race.turn ? race.turn : 1, each = race.rounds * turn;
    double *samples = (double *)malloc(race.contenders * each * sizeof *samples);
    long *calls = (long *)malloc(race.contenders * sizeof *calls);
    for (int who = 0; who < race.contenders; who++) {
        if (race.least_seconds) sample(&race, who, 1);
        for (calls[who] = 1; race.least_seconds && sample(&race, who, calls[who]) < race.least_seconds;) calls[who] *= 2;
    }
    for (int round = -race.untimed_rounds; round < race.rounds; round++)
        for (int who = 0; who < race.contenders; who++)
            for (int i = 0; i < turn; i++) {
                /* No contender pays for the state in which another left the caches. */
                if (race.least_seconds) race.run(who, 1);
                const double seconds = sample(&race, who, calls[who]) / calls[who];
                if (round >= 0) samples[who * each + round * turn + i] = seconds;
            }
    for (int who = 0; who < race.contenders; who++) {
        qsort(samples + who * each, each, sizeof *samples, ascending);
        times[who].best = samples[who * each], times[who].median = samples[who * each + each / 2];
    }
    free(samples), free(calls);
}

#ifdef __cplusplus
/* A race of a closure, which is called as `run(who, calls)`, and must outlive the race. */
template <class Run> Race race_of(const Run &run, int contenders, int rounds, double least_seconds) {
    static const Run *current;
    current = &run;
    return {[](int who, long calls) { (*current)(who, calls); }, contenders, rounds, least_seconds, nullptr, 0, 0, 0};
}
#endif
